//! Graphs in Graphviz's DOT language.

use lazyhip_object::code_object::demangle;

use super::store::{Store, refuse_deep_nesting};
use crate::error::Result;
use crate::handle::Handle;
use crate::runtime::Operation;

pub fn write(store: &Store, graph: Handle, verbose: bool) -> Result<String> {
    let mut lines = vec!["digraph hip {".to_owned()];
    write_nodes(store, graph, verbose, 1, &mut lines)?;
    Ok(lines.join("\n") + "\n}\n")
}

fn write_nodes(
    store: &Store,
    graph: Handle,
    verbose: bool,
    depth: usize,
    lines: &mut Vec<String>,
) -> Result<()> {
    refuse_deep_nesting(depth - 1)?;
    let indent = "  ".repeat(depth);
    for &handle in &store.graph(graph)?.nodes {
        let node = store.node(handle)?;
        let (title, details) = describe(&node.operation);
        let details = if verbose && !details.is_empty() { format!("\\n{details}") } else { String::new() };
        lines.push(format!("{indent}node_{handle:x} [label=\"{}{details}\"];", quote(&title)));
        lines.extend(
            store
                .edges
                .dependents(handle)
                .iter()
                .map(|to| format!("{indent}node_{handle:x} -> node_{to:x};")),
        );
        if let Operation::Child(child) = node.operation {
            lines.push(format!("{indent}subgraph cluster_{child:x} {{"));
            lines.push(format!("{indent}  label=\"graph_{child:x}\";"));
            write_nodes(store, child, verbose, depth + 1, lines)?;
            lines.push(format!("{indent}}}"));
        }
    }
    Ok(())
}

/// A title, which may hold the program's own text, and details, which never do.
fn describe(operation: &Operation) -> (String, String) {
    let (title, details) = match operation {
        Operation::Kernel(call) => {
            let (launch, name) = (&call.launch, demangle(&call.function.traits().name));
            let details = format!(
                "grid {:?}, block {:?}, shared {}",
                launch.tiling().blocks(),
                launch.block,
                launch.dynamic_shared_bytes
            );
            return (format!("KERNEL {name}"), details);
        }
        Operation::Copy(copy) => {
            let size = [copy.extent.width, copy.extent.height, copy.extent.depth];
            ("MEMCPY", format!("{size:?} bytes from {:#x} to {:#x}", copy.from.base, copy.to.base))
        }
        Operation::Fill(fill) => (
            "MEMSET",
            format!(
                "{:?} bytes of {:#x} at {:#x}",
                [fill.extent.width, fill.extent.height],
                fill.value,
                fill.to.base
            ),
        ),
        Operation::Host(host) => {
            ("HOST", format!("{:#x}({:#x})", host.described_as[0], host.described_as[1]))
        }
        Operation::Child(child) => return (format!("CHILD graph_{child:x}"), String::new()),
        Operation::Values(batch) => ("BATCH_MEM_OP", format!("{} operations", batch.requests.len())),
        Operation::Allocate(it) => {
            ("MEM_ALLOC", format!("{} bytes at {:#x}", it.request.len, it.block.range.start))
        }
        Operation::Free(block) => ("MEM_FREE", format!("{:#x}", block.range.start)),
        Operation::Empty => ("EMPTY", String::new()),
        Operation::WaitForEvent(event) => ("EVENT_WAIT", format!("{event:#x}")),
        Operation::RecordEvent(event) => ("EVENT_RECORD", format!("{event:#x}")),
    };
    (title.to_owned(), details)
}

fn quote(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace(char::is_control, " ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_cannot_end_its_label() {
        assert_eq!(super::quote("a\"];\nb\\N&lt;"), r#"a\"]; b\\N&amp;lt;"#);
    }
}
