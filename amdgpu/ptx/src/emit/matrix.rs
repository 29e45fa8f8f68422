//! Emits `mma`.

use super::{Writer, put};
use crate::ir::{Id, Kind, Mma};
use lazyhip_isa::ops::Format;

/// The type of a factor, and of the sums that it gives.
fn type_names(format: Format) -> (&'static str, &'static str) {
    match format {
        Format::F64 => ("f64", "f64"),
        Format::Xf32 => ("tf32", "f32"),
        Format::F16 => ("f16", "f32"),
        Format::Bf16 => ("bf16", "f32"),
        Format::I8 => ("s8", "s32"),
        Format::U8 => ("u8", "s32"),
        _ => unreachable!("tensor cores are not given {format:?}"),
    }
}

impl Writer<'_> {
    pub(super) fn mma(&mut self, id: Id, mma: Mma) {
        let (width, [of_a, of_b, of_sums]) = (mma.words_in_a_register(), mma.words());
        let words: Vec<_> = self.graph[id].args.iter().map(|&arg| self.in_register(arg)).collect();
        let sources: Vec<_> = words.chunks(width).map(|words| self.joined(words)).collect();
        let (a, rest) = sources.split_at(of_a / width);
        let (b, c) = rest.split_at(of_b / width);
        let results: Vec<_> = (0..of_sums as u32).map(|index| self.part(id, index)).collect();
        let d =
            if width == 2 { c.iter().map(|_| self.temporary(Kind::Pair)).collect() } else { results.clone() };

        let operands = [&d, a, b, c].map(|registers| format!("{{{}}}", registers.join(", "))).join(", ");
        let ([(first, sums), (second, _)], clamp) =
            (mma.formats.map(type_names), if mma.saturates { ".satfinite" } else { "" });
        put!(self, "mma.sync.aligned.{mma}.row.col{clamp}.{sums}.{first}.{second}.{sums} {operands}");
        for (pair, words) in d.iter().zip(results.chunks(2)).filter(|_| width == 2) {
            put!(self, "mov.b64 {{{}}}, {pair}", words.join(", "));
        }
    }

    /// One register that has these words, of which there are one or two.
    fn joined(&mut self, words: &[String]) -> String {
        let [low, high] = words else { return words[0].clone() };
        let pair = self.temporary(Kind::Pair);
        put!(self, "mov.b64 {pair}, {{{low}, {high}}}");
        pair
    }
}
