//! Looks for several patterns in the files that are named on the command line.

const PATTERNS: [&str; 6] = [
    r"\b(if|while|for)\s*\((.*?)\)",
    r"(?i)lua|table|string",
    r"(?m)^\s*#\s*(?<word>define|include)\b",
    r"0x[[:xdigit:]]{2,8}|\d+(?:\.\d+)?",
    r"\p{Lu}{3,}_\w+",
    r#""(?:\\.|[^"\\])*";"#,
];

fn main() {
    for pattern in PATTERNS.map(|pattern| regex::Regex::new(pattern).unwrap()) {
        for path in std::env::args().skip(1) {
            let text = std::fs::read_to_string(path).unwrap();
            println!("{}", pattern.replace_all(&text, "<$1>").len());
        }
    }
}
