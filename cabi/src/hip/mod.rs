//! libamdhip64's interface.
//!
//! `table` has a row for each function, from which `export` makes everything else. The other modules turn
//! HIP's structs and enums into the core's terms.

mod advice;
mod api_name;
mod argument;
mod batch;
mod configuration;
mod copy;
#[cfg(test)]
mod coverage;
mod dispatch;
mod error_text;
#[macro_use]
mod export;
mod fill;
mod graph_memory;
mod graph_node;
mod half;
mod launch;
mod layout;
mod multi_launch;
mod node_attribute;
mod observed;
mod pointer;
mod pool;
mod properties;
mod returned;
mod stream_attribute;
mod table;
mod thunk;
mod value;
mod virtual_memory;

pub use observed::check_variable;
#[cfg(test)]
pub use {export::Row, table::visit_all};
