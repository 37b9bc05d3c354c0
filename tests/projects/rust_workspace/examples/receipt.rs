fn main() {
    for cents in [5, 250, 1999] {
        println!("{}", money::format(cents));
    }
}
