//! usage: markdown FILE ROUNDS. Renders the file as HTML, and prints the sum of the lengths.
use pulldown_cmark::{html, Options, Parser};

fn main() {
    let args: Vec<String> = std::env::args().collect();
    let text = std::fs::read_to_string(&args[1]).unwrap();
    let mut page = String::new();
    let mut sum = 0;
    for _ in 0..args[2].parse().unwrap() {
        page.clear();
        html::push_html(&mut page, Parser::new_ext(&text, Options::all()));
        sum += page.len();
    }
    println!("{sum}");
}
