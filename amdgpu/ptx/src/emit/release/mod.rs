//! Holds a store back until the thread's earlier loads have their values.
//!
//! A release that follows only loads, as when a reader hands a buffer back, compiles to a wait for those
//! loads and a plain store. Nearly every store comes after such a wait, so a fence there would be far too
//! slow. Instead each store that may be a release gets an artificial dependency on the earlier loads. Their
//! values are ORed into the register `%loaded`, which is masked with a parameter that is always zero, and
//! tested before the store. ptxas cannot remove the test, since it does not know the parameter.

mod plan;

pub(super) use plan::{LoadDependencies, Point};

use super::{Writer, put};
use crate::ir::{Id, Kind, Op};
use plan::separate_words;

impl Writer<'_> {
    pub(super) fn declare_loaded(&mut self) {
        if self.load_dependencies.are_needed() {
            self.text += "\t.reg .b32 %loaded;\n";
            put!(self, "mov.b32 %loaded, 0");
        }
    }

    pub(super) fn gather_loads(&mut self, point: Point) {
        self.load_dependencies
            .gathers
            .remove(&point)
            .into_iter()
            .flatten()
            .for_each(|load| self.gather(load));
    }

    fn gather(&mut self, id: Id) {
        let words = if let Op::Load(access) = self.graph[id].op { separate_words(access) } else { 1 };
        for index in 0..words {
            let mut word = self.part(id, index.into());
            if self.graph[id].kind == Kind::Pair {
                let pair = std::mem::replace(&mut word, self.temporary(Kind::Word));
                put!(self, "cvt.u32.u64 {word}, {pair}");
            }
            put!(self, "or.b32 %loaded, %loaded, {word}");
        }
    }

    /// Called before node `id` is emitted.
    pub(super) fn await_loads(&mut self, id: Id) {
        self.gather_loads(Point::Before(id));
        if self.load_dependencies.waits[id.index()] {
            self.wait_for("%loaded");
        }
    }

    pub(super) fn await_values(&mut self, values: &[String]) {
        let all = self.temporary(Kind::Word);
        put!(self, "mov.b32 {all}, 0");
        values.iter().for_each(|value| put!(self, "or.b32 {all}, {all}, {value}"));
        self.wait_for(&all);
    }

    /// Clears the register. The exit is never taken, but no side effect can be moved ahead of it.
    fn wait_for(&mut self, register: &str) {
        let (zero, never, offset) =
            (self.temporary(Kind::Word), self.temporary(Kind::Predicate), self.layout.zero());
        put!(self, "ld.param.b32 {zero}, [parameters+{offset}]");
        put!(self, "and.b32 {register}, {register}, {zero}");
        put!(self, "setp.ne.b32 {never}, {register}, 0");
        put!(self, "@{never} exit");
    }
}
