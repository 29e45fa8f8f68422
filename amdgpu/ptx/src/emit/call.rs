//! Emits the functions that a kernel's repeated arithmetic has become, and the calls of them.

use std::fmt::Write;

use super::{Frame, Writer, put, untyped};
use crate::ir::{Id, Kind, Op};
use crate::stages::Function;

fn name(kernel: &str, function: u16) -> String {
    format!("{kernel}$$_{function}")
}

fn results(words: usize) -> String {
    format!(".param .align 16 .b8 results[{}]", 4 * words)
}

fn argument(kind: Kind, index: u32) -> String {
    format!(".param .{} argument{index}", untyped(kind))
}

pub(super) fn function(Function { graph, results: words }: &Function, number: u16, frame: &Frame) -> String {
    let mut writer = Writer::new(graph, frame);
    graph.iter().for_each(|(id, _)| writer.node(id));
    for (index, &word) in words.iter().enumerate() {
        let word = writer.operand(word);
        put!(writer, "st.param.b32 [results+{}], {word}", 4 * index);
    }
    put!(writer, "ret");
    let declare = |op| if let Op::Argument(kind, index) = op { Some(argument(kind, index)) } else { None };
    let arguments: Vec<_> = graph.iter().filter_map(|(_, node)| declare(node.op)).collect();
    let (results, name) = (results(words.len()), name(frame.name, number));
    format!("\n.func ({results}) {name}({})\n{}", arguments.join(", "), writer.finish(frame))
}

impl Writer<'_> {
    pub(super) fn call(&mut self, id: Id, function: u16, words: u8) {
        let (graph, mut list) = (self.graph, String::new());
        self.text += "\t{\n";
        for (index, &arg) in (0..).zip(&graph[id].args) {
            let (kind, value) = (graph[arg].kind, self.operand(arg));
            put!(self, "{}", argument(kind, index));
            put!(self, "st.param.{} [argument{index}], {value}", untyped(kind));
            let _ = write!(list, "{}argument{index}", if index == 0 { "" } else { ", " });
        }
        let callee = name(self.name, function);
        put!(self, "{}", results(words.into()));
        put!(self, "call (results), {callee}, ({list})");
        for index in 0..u32::from(words) {
            let to = self.part(id, index);
            put!(self, "ld.param.b32 {to}, [results+{}]", 4 * index);
        }
        self.text += "\t}\n";
    }
}
