#[test]
fn cents_have_two_digits() {
    assert_eq!(money::format(105), "1.05");
}
