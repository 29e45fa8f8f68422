//! Keeps words in the order that memory has them, where a kernel treats all of a lane's words alike.
//!
//! A wide load sorts a run of memory into one vector for each word, and a wide store undoes that. If the same arithmetic
//! lies between the two for every word, as it does for a `float4`, it can as well work on the run itself.

use super::Translator;
use super::caching::Caching;
use super::pattern::Origin;
use crate::native::instruction::{Kind, Node, Space, Transfer, Type};

/// How many instructions may lie between a load and a store. They are computed twice if their results have other uses.
const MAX_DEPTH: u32 = 12;

/// Where the run begins, if each lane's words follow those of the lane before.
pub fn start_of_run(offsets: &[Option<i32>], words: usize) -> Option<i32> {
    let first = offsets[0]?;
    offsets
        .iter()
        .zip((first..).step_by(4 * words))
        .all(|(&offset, next)| offset == Some(next))
        .then_some(first)
}

/// Whether each lane of its result depends on that lane of its arguments alone.
fn is_lanewise(kind: Kind) -> bool {
    match kind {
        Kind::Simd(opcode, _) | Kind::Compare(opcode, _) => opcode.is_lanewise(),
        _ => matches!(
            kind,
            Kind::Integer(_, Type::Vector | Type::Mask) | Kind::Select | Kind::Canonical { is_double: false }
        ),
    }
}

impl Translator<'_> {
    /// For the words of a chunk that has just been loaded.
    pub(super) fn note_run(
        &mut self,
        space: Space,
        (at, displacement): Origin,
        offsets: &[Option<i32>],
        words: &[Node],
    ) {
        let Some(first) = start_of_run(offsets, words.len()).filter(|_| words.len() > 1) else { return };
        let size = 4 * self.graph.width;
        let places = (displacement + first..).step_by(size).take(words.len());
        let run = places.map(|place| self.load(space, Transfer::Vector(size as u8), place, &[at])).collect();
        self.runs.insert(words.to_vec(), run);
    }

    /// Stores a chunk's words without moving them between lanes, if it can.
    pub(super) fn store_run(
        &mut self,
        space: Space,
        (at, displacement): Origin,
        offsets: &[Option<i32>],
        words: &[Node],
        caching: Caching,
    ) -> Option<()> {
        let (first, size) =
            (start_of_run(offsets, words.len()).filter(|_| words.len() > 1)?, 4 * self.graph.width);
        for (place, vector) in (displacement + first..).step_by(size).zip(self.run_of(words, MAX_DEPTH)?) {
            self.store_vector(space, (at, place), vector, caching);
        }
        Some(())
    }

    fn run_of(&mut self, words: &[Node], depth: u32) -> Option<Vec<Node>> {
        let first = self.graph[words[0]];
        // A constant mask passes for level, though its lanes may differ.
        let is_level = !matches!(first.kind, Kind::Mask(_)) && self.is_level(words[0]);
        if let Some(run) = self.runs.get(words) {
            return Some(run.clone());
        } else if is_level && words.iter().all(|&word| word == words[0]) {
            return Some(words.to_vec());
        }
        let are_alike = words.iter().all(|&word| self.graph[word].kind == first.kind);
        (depth > 0 && are_alike && is_lanewise(first.kind)).then_some(())?;
        let mut arguments = vec![Vec::new(); words.len()];
        for position in 0..first.used().count() {
            let sources: Vec<Node> = words.iter().map(|&word| self.graph[word].arguments[position]).collect();
            arguments
                .iter_mut()
                .zip(self.run_of(&sources, depth - 1)?)
                .for_each(|(own, node)| own.push(node));
        }
        let run: Vec<Node> = arguments.iter().map(|own| self.graph.pure(first.kind, own)).collect();
        self.runs.insert(words.to_vec(), run.clone());
        Some(run)
    }
}
