//! A Rust host, which has lazyhip compiled into it and needs no library at run time.
//!
//!     cargo run --release --example rust_host

use std::error::Error;
use std::io::{self, Write};

fn main() -> Result<(), Box<dyn Error>> {
    show(&mut io::stdout())
}

fn show(out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    writeln!(out, "starts before the first call: {}", lazyhip::counters().starts)?;

    let mut sums = [0.0; 3];
    lazyhip::add(&[1.0, 2.0, 3.0], &[10.0, 20.0, 30.0], &mut sums)?;
    writeln!(out, "sums: {sums:?}")?;

    let words: Vec<u32> = (1..=1_000_000).collect();
    writeln!(out, "1 to 1000000: {}", lazyhip::sum(&words)?)?;

    Ok(writeln!(out, "starts since: {}", lazyhip::counters().starts)?)
}

#[test]
fn the_rust_example_starts_late_adds_and_sums() {
    let mut shown = Vec::new();
    show(&mut shown).unwrap();
    assert_eq!(
        String::from_utf8(shown).unwrap(),
        "starts before the first call: 0\nsums: [11.0, 22.0, 33.0]\n1 to 1000000: 500000500000\nstarts since: 1\n"
    );
}
