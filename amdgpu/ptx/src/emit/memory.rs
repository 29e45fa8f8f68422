//! Loads and stores, at whatever alignment they turn out to have.

use super::{Writer, put};
use crate::ir::{Access, Id, Kind, Op, Ordering, Space};
use lazyhip_isa::ops::Width;

/// The largest displacement that an instruction holds.
const MAX_DISPLACEMENT: i64 = 1 << 23;

/// The operands that all PTX instructions of one access share.
pub(super) struct Transfer {
    pub access: Access,
    pub is_load: bool,
    /// Whether the access is strong in PTX's memory model, because other threads may use the address at the
    /// same time.
    is_strong: bool,
    /// `ld` or `st`, with ordering and space.
    pub verb: String,
    pub base: String,
    pub displacement: i64,
    /// The kind of `base`.
    pub kind: Kind,
    pub words: Vec<String>,
    pub guard: Id,
    pub address: Id,
    /// If the access [may be cut](Access::may_be_cut): whether it is whole, its offset, and the end of its range.
    pub range: Option<[Id; 3]>,
}

impl Transfer {
    /// The alignment at which it takes the fewest instructions.
    pub fn best_alignment(&self) -> u32 {
        Some(self.access.width.bytes()).filter(|bytes| bytes.is_power_of_two()).unwrap_or(4)
    }
}

impl Writer<'_> {
    pub(super) fn guard(&self, predicate: Id) -> String {
        if self.graph.constant(predicate) == Some(1) {
            String::new()
        } else {
            format!("@{} ", self.operand(predicate))
        }
    }

    pub(super) fn space(&self, space: Space) -> &'static str {
        match space {
            Space::Global if !self.parameters_escape => ".global",
            Space::Shared => ".shared",
            Space::Private => ".local",
            Space::Global | Space::Generic => "",
        }
    }

    pub(super) fn split_address(&mut self, mut address: Id) -> (String, i64) {
        let mut displacement = 0_i64;
        while let (Op::Add, &[base, more]) = self.graph.view(address)
            && let Some(more) = self.graph.constant(more)
        {
            let more = if self.graph[base].kind == Kind::Word { (more as i32).into() } else { more as i64 };
            if !(-MAX_DISPLACEMENT..MAX_DISPLACEMENT).contains(&displacement.saturating_add(more)) {
                break;
            }
            (address, displacement) = (base, displacement + more);
        }
        (self.in_register(address), displacement)
    }

    pub(super) fn load(&mut self, id: Id, access: Access) {
        let words: Vec<_> = (0..access.width.words()).map(|index| self.part(id, index.into())).collect();
        if access.matrices != 0 {
            let (count, (base, displacement)) = (access.matrices, self.split_address(self.graph[id].args[1]));
            let words = words[..count.into()].join(", ");
            return put!(
                self,
                "ldmatrix.sync.aligned.m8n8.x{count}.shared.b16 {{{words}}}, [{base}+{displacement}]"
            );
        }
        // Without this, ptxas would treat the registers as live from the start of the kernel.
        if !self.guard(self.graph[id].args[0]).is_empty() {
            words.iter().for_each(|word| put!(self, "mov.b32 {word}, 0"));
        }
        self.transfer(id, access, true, words);
    }

    pub(super) fn store(&mut self, id: Id, access: Access) {
        let words = self.graph[id].args[2..][..access.width.words().into()]
            .iter()
            .map(|&word| self.in_register(word))
            .collect();
        self.transfer(id, access, false, words);
    }

    fn transfer(&mut self, id: Id, access: Access, is_load: bool, words: Vec<String>) {
        let (predicate, address) = (self.graph[id].args[0], self.graph[id].args[1]);
        let space = self.space(access.space);
        // ptxas may move, merge or drop a weak access. Machine code does not mark an atomic load or store in shared
        // memory, where program order is the only fence, so all of those must be strong.
        let strength = match (access.space, access.ordering) {
            (Space::Private, _) => "",
            (Space::Shared, _) | (_, Ordering::Volatile) => ".volatile",
            (_, Ordering::Workgroup) => ".relaxed.cta",
            _ => "",
        };
        let verb = format!("{}{strength}{space}", if is_load { "ld" } else { "st" });
        let ((base, displacement), kind) = (self.split_address(address), self.graph[address].kind);
        let transfer = Transfer {
            guard: predicate,
            address,
            range: self.graph[id].args.last_chunk().copied().filter(|_| access.may_be_cut),
            access,
            is_load,
            is_strong: !strength.is_empty(),
            verb,
            base,
            displacement,
            kind,
            words,
        };

        let (guard, bytes, proved) =
            (self.guard(predicate), access.width.bytes(), u32::from(access.alignment));
        let whole = transfer.best_alignment();
        if proved < bytes.min(4) || access.may_be_cut {
            // ptxas cannot overlap loads across a branch. Nearly all generic accesses are in unoptimised code, which has
            // thousands to a kernel. There compile time matters most, and that grows with the number of branches.
            if (is_load || access.space == Space::Generic) && bytes <= 4 {
                return self.without_branches(&transfer);
            }
            self.deferred.push((id, transfer));
            if !is_load || access.ordering != Ordering::Plain {
                self.make_deferred();
            }
            return;
        }
        let needs_one_piece = access.ordering != Ordering::Scalar && access.space != Space::Private;
        if proved >= whole || access.skewed || !needs_one_piece {
            return self.pieces(&transfer, &guard, proved);
        }
        let [aligned, misaligned] = self.test_alignment(predicate, address, whole);
        // The rare case comes first, because even a load that is switched off waits for an earlier one to its register.
        self.pieces(&transfer, &format!("@{misaligned} "), proved);
        self.pieces(&transfer, &format!("@{aligned} "), whole);
    }

    /// Splits `predicate` in two: one for an address that is a multiple of `alignment`, and one for any
    /// other.
    pub(super) fn test_alignment(&mut self, predicate: Id, address: Id, alignment: u32) -> [String; 2] {
        let (misalignment, predicate) = (self.misalignment(address, alignment), self.operand(predicate));
        ["eq", "ne"].map(|test| {
            let outcome = self.temporary(Kind::Predicate);
            put!(self, "setp.{test}.and.u32 {outcome}, {misalignment}, 0, {predicate}");
            outcome
        })
    }

    /// The address modulo a power of two.
    pub(super) fn misalignment(&mut self, address: Id, alignment: u32) -> String {
        let (misalignment, whole) = (self.temporary(Kind::Word), self.operand(address));
        put!(self, "cvt.u32.u{} {misalignment}, {whole}", self.graph[address].kind.bits());
        put!(self, "and.b32 {misalignment}, {misalignment}, {}", alignment - 1);
        misalignment
    }

    /// The access in as few instructions as `alignment` allows, which is at least a word's or its own.
    pub(super) fn pieces(&mut self, transfer: &Transfer, guard: &str, alignment: u32) {
        let Transfer { verb, base, .. } = transfer;
        let mut done = 0;
        while done < transfer.words.len() {
            let count = (1 << (transfer.words.len() - done).ilog2()).min(alignment.div_ceil(4) as usize);
            let words = transfer.words[done..][..count].join(", ");
            let place = format!("[{base}+{}]", transfer.displacement + 4 * done as i64);
            done += count;
            // PTX treats a vector access as separate accesses, but a 64-bit atomic must be a single one.
            if count == 2 && transfer.is_strong {
                let pair = self.temporary(Kind::Pair);
                if !transfer.is_load || !guard.is_empty() {
                    put!(self, "mov.b64 {pair}, {{{words}}}");
                }
                if transfer.is_load {
                    put!(self, "{guard}{verb}.b64 {pair}, {place}");
                    put!(self, "mov.b64 {{{words}}}, {pair}");
                } else {
                    put!(self, "{guard}{verb}.b64 {place}, {pair}");
                }
                continue;
            }
            let (ty, data) = match transfer.access.width {
                Width::U8 => ("u8".to_owned(), words),
                Width::I8 => ("s8".to_owned(), words),
                Width::U16 => ("u16".to_owned(), words),
                Width::I16 => ("s16".to_owned(), words),
                Width::Words(_) if count == 1 => ("b32".to_owned(), words),
                Width::Words(_) => (format!("v{count}.b32"), format!("{{{words}}}")),
            };
            let [first, second] = if transfer.is_load { [data, place] } else { [place, data] };
            put!(self, "{guard}{verb}.{ty} {first}, {second}");
        }
    }
}
