//! Native code: a tracing compiler from operations to AVX2 and AVX-512.
//!
//! The interpreter counts how often each block runs. When one is hot, a single wave is *recorded* from there: the
//! blocks that it goes through, its `EXEC`, and how its lanes' addresses lie. That path is compiled to a *trace*, which
//! runs one wave with its values in the processor's registers.
//!
//! A trace leaves by an *exit* where a branch goes the other way, and goes on in the trace that starts there, if there
//! is one. All else that it assumes is checked by a *guard*, before anything that depends on it can be seen. When a guard
//! fails, the interpreter takes over from the start of an earlier block, with no store in between. So native code never
//! reports a fault, waits or polls: the interpreter does all that.
//!
//! | In order | |
//! |---|---|
//! | `block` | splits basic blocks into pieces, at whose starts alone a trace begins or ends |
//! | `record` | follows a wave through the interpreter |
//! | `translate` | turns the recording into a `graph` of `instruction`s, each on one SIMD vector or one scalar |
//! | `schedule` | puts those that are needed in order: before the loop, in it, or in an exit |
//! | `x86` | allocates registers, and encodes |
//! | `code`, `executable` | keep a kernel's traces, and retire those whose guards fail often |
//! | `run`, `frame` | enter a trace, and give it its working memory |

mod block;
mod code;
mod executable;
mod frame;
mod graph;
mod instruction;
mod record;
mod run;
mod schedule;
mod translate;
mod x86;

pub use block::{NativeBlock, Piece, pieces};
pub use code::{NativeCode, NativeMode, set_native_mode};
pub use frame::FramePages;
pub use record::record;
pub use run::{Worker, run};

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

/// For keys of a few words that the compiler makes itself. The standard hasher would double its time.
type Map<Key, Value> = HashMap<Key, Value, BuildHasherDefault<WordHasher>>;

#[derive(Default)]
struct WordHasher(u64);

impl Hasher for WordHasher {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        for part in bytes.chunks(8) {
            let mut word = [0; 8];
            word[..part.len()].copy_from_slice(part);
            self.0 = (self.0.rotate_left(26) ^ u64::from_le_bytes(word)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        }
    }

    fn finish(&self) -> u64 {
        self.0 ^ self.0 >> 32
    }
}
