fn main() {
    for cents in 0..5000 {
        std::hint::black_box(money::format(cents));
    }
}
