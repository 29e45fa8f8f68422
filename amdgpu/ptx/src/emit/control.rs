//! Emits basic blocks, branches, and the code that records a fault.

use std::fmt::Write;

use super::release::Point;
use super::{Writer, put, untyped};
use crate::Fault;
use crate::ir::{Exit, Kind, Op};

impl Writer<'_> {
    /// The successor of an empty basic block that only splits an edge, and so need not be emitted.
    fn bypass(&self, number: usize) -> Option<usize> {
        let block = &self.graph.blocks[number];
        let (&[from], &[], Exit::Jump(next)) = (&block.predecessors[..], &block.nodes[..], block.exit) else {
            return None;
        };
        let Exit::Branch { targets, .. } = self.graph.blocks[from].exit else { return None };
        // Its phis are filled before the branch, whichever way that goes. In a loop that would be on every iteration.
        let has_phis =
            || self.graph.blocks[next].nodes.iter().any(|&id| matches!(self.graph[id].op, Op::Phi { .. }));
        if !self.loops.nests(from, number) && has_phis() {
            return None;
        }
        // Two such edges to one basic block could not both fill its phis before the branch.
        let is_second = number == targets[1] && self.graph.blocks[targets[0]].exit == block.exit;
        (!is_second).then_some(next)
    }

    pub(super) fn block(&mut self, number: usize) {
        if self.bypass(number).is_some() {
            return;
        }
        let block = &self.graph.blocks[number];
        let _ = writeln!(self.text, "$B{number}:");
        block.nodes.iter().for_each(|&id| self.node(id));
        self.make_deferred();
        self.gather_loads(Point::End(number));
        self.form_subgroup(number);
        let following = (number + 1..self.graph.blocks.len()).find(|&next| self.bypass(next).is_none());
        let last = match block.exit {
            Exit::Jump(next) => {
                self.fill_phis(number, next);
                next
            }
            Exit::Branch { condition, targets, divergent } => {
                let mut ways = [(targets[0], "!"), (targets[1], "")].map(|(target, sense)| {
                    let beyond = self.bypass(target).inspect(|&next| self.fill_phis(target, next));
                    (beyond.unwrap_or(target), sense)
                });
                if Some(ways[0].0) == following {
                    ways.reverse();
                }
                let [(taken, sense), (otherwise, _)] = ways;
                let is_uniform = !divergent && !block.divergent && !self.subgroups.contains(number);
                let (predicate, uniform) = (self.operand(condition), if is_uniform { ".uni" } else { "" });
                put!(self, "@{sense}{predicate} bra{uniform} $B{taken}");
                otherwise
            }
            Exit::End => return put!(self, "ret"),
            Exit::Fail(fault, offset) => return self.fail("", fault, offset),
        };
        if Some(last) != following {
            put!(self, "bra.uni $B{last}");
        }
    }

    fn fill_phis(&mut self, from: usize, to: usize) {
        let block = &self.graph.blocks[to];
        let edge = block.predecessors.iter().position(|&earlier| earlier == from).expect("an edge");
        for &id in &block.nodes {
            if let (Op::Phi { kind, .. }, args) = self.graph.view(id) {
                let (carrier, value) = (self.part(id, self.carrier(to)), self.operand(args[edge]));
                put!(self, "mov.{} {carrier}, {value}", untyped(kind));
            }
        }
    }

    pub(super) fn fail(&mut self, guard: &str, fault: Fault, offset: u64) {
        let label = self.new_label();
        self.failures.push((label, fault, offset));
        put!(self, "{guard}bra $L{label}");
    }

    pub(super) fn write_failures(&mut self) {
        if self.failures.is_empty() {
            return;
        }
        let [reason, tag, low, high] = [(); 4].map(|()| self.temporary(Kind::Word));
        let (record, report) = (self.temporary(Kind::Pair), self.new_label());
        for (label, fault, offset) in std::mem::take(&mut self.failures) {
            self.define_label(label);
            put!(self, "mov.b32 {reason}, {}", fault as u32);
            put!(self, "mov.b32 {low}, {:#x}", offset as u32);
            put!(self, "mov.b32 {high}, {}", offset >> 32);
            put!(self, "bra $L{report}");
        }
        self.define_label(report);
        let layout = self.layout;
        put!(self, "ld.param.b64 {record}, [parameters+{}]", layout.fault_record());
        put!(self, "ld.param.b32 {tag}, [parameters+{}]", layout.tag());
        put!(self, "st.volatile.global.v4.b32 [{record}], {{{reason}, {tag}, {low}, {high}}}");
        put!(self, "membar.sys");
        put!(self, "trap");
    }
}
