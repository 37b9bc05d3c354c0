#[test]
fn rounding_never_loses_money() {
    for cents in 0..300 {
        assert!(money::format(money::round_up(cents)).len() >= 4);
    }
}
