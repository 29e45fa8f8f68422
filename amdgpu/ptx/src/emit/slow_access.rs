//! The accesses that one instruction may not be able to make: those that may be misaligned, or cut short by the end of
//! a buffer.

use super::memory::Transfer;
use super::{Writer, put};
use crate::ir::{Id, Kind, Op, Ordering};
use lazyhip_isa::ops::Width;

/// How many nodes a load is held back for, in case another follows.
const MAX_DELAY: usize = 40;

impl Writer<'_> {
    /// Called before each node. Plain loads that need a slow path are held back while only their addresses are being
    /// worked out, so that they can share one branch.
    pub(super) fn end_deferral_for(&mut self, id: Id) {
        let node = &self.graph[id];
        let can_overtake = match node.op {
            Op::Load(access) => access.ordering == Ordering::Plain && access.space.may_be_global(),
            op => matches!(op, Op::FailIf(..)) || (op.is_pure() && !op.is_convergent()),
        };
        let is_deferred = |&arg: &Id| matches!(self.graph.view(arg), (Op::Word(_), &[load]) if self.deferred.iter().any(|(own, _)| *own == load));
        self.delay = if matches!(node.op, Op::Load(_)) { 0 } else { self.delay + 1 };
        if !can_overtake || self.delay > MAX_DELAY || node.args.iter().any(is_deferred) {
            self.make_deferred();
        }
    }

    /// One instruction for each access, if all turn out to be aligned and in range. Otherwise all take their slow paths,
    /// which are written after the kernel's end.
    pub(super) fn make_deferred(&mut self) {
        let transfers: Vec<_> = self.deferred.drain(..).map(|(_, transfer)| transfer).collect();
        if transfers.is_empty() {
            return;
        }
        let ([slow, done], is_odd) = ([(); 2].map(|()| self.new_label()), self.temporary(Kind::Predicate));
        put!(self, "mov.pred {is_odd}, 0");
        for alike in transfers.chunk_by(|a, b| (a.guard, a.best_alignment()) == (b.guard, b.best_alignment()))
        {
            self.note_if_odd(alike, &is_odd);
        }
        put!(self, "@{is_odd} bra $L{slow}");
        for transfer in &transfers {
            self.pieces(transfer, &self.guard(transfer.guard), transfer.best_alignment());
        }
        self.define_label(done);

        std::mem::swap(&mut self.text, &mut self.slow_paths);
        self.define_label(slow);
        transfers.iter().for_each(|transfer| self.slow_path(transfer));
        put!(self, "bra $L{done}");
        std::mem::swap(&mut self.text, &mut self.slow_paths);
    }

    /// For accesses that have one guard and need one alignment. Each update of a predicate waits long for the last.
    fn note_if_odd(&mut self, transfers: &[Transfer], is_odd: &str) {
        let (guard, alignment) = (self.guard(transfers[0].guard), transfers[0].best_alignment());
        let unproved = transfers.iter().filter(|transfer| u32::from(transfer.access.alignment) < alignment);
        let remainders: Vec<_> =
            unproved.map(|transfer| self.misalignment(transfer.address, alignment)).collect();
        if let Some((all, others)) = remainders.split_first() {
            others.iter().for_each(|other| put!(self, "or.b32 {all}, {all}, {other}"));
            put!(self, "{guard}setp.ne.or.u32 {is_odd}, {all}, 0, {is_odd}");
        }
        for [is_whole, ..] in transfers.iter().filter_map(|transfer| transfer.range) {
            put!(self, "{guard}or.pred {is_odd}, {is_odd}, !{}", self.operand(is_whole));
        }
    }

    /// The access at any alignment that it may have, and as much of it as is in range.
    fn slow_path(&mut self, transfer: &Transfer) {
        let (mut bytes, mut guard) =
            (transfer.access.width.bytes().to_string(), self.operand(transfer.guard));
        if transfer.is_load && transfer.range.is_some() {
            transfer.words.iter().for_each(|word| put!(self, "mov.b32 {word}, 0"));
        }
        if let Some([_, offset, end]) = transfer.range {
            let (count, has_any) = (self.temporary(Kind::Word), self.temporary(Kind::Predicate));
            let (offset, end) = (self.in_register(offset), self.operand(end));
            put!(self, "max.u32 {count}, {offset}, {end}");
            put!(self, "sub.u32 {count}, {count}, {offset}");
            put!(self, "min.u32 {count}, {count}, {bytes}");
            put!(self, "and.b32 {count}, {count}, -4");
            put!(self, "setp.ne.and.u32 {has_any}, {count}, 0, {guard}");
            (bytes, guard) = (count, has_any);
        }
        match (transfer.access.alignment >= 4, transfer.is_load) {
            (true, _) => self.by_words(transfer, &guard, &bytes),
            (false, true) => self.load_straddling(transfer, &guard, &bytes),
            (false, false) => self.store_in_steps(transfer, &guard, &bytes),
        }
    }

    /// Moves the words within the first `bytes`, which are aligned.
    fn by_words(&mut self, transfer: &Transfer, predicate: &str, bytes: &str) {
        for (offset, word) in (0..).step_by(4).zip(&transfer.words) {
            let guard = self.if_beyond(transfer, predicate, bytes, offset);
            let place = format!("[{}+{}]", transfer.base, transfer.displacement + offset as i64);
            let [first, second] = if transfer.is_load { [word, &place] } else { [&place, word] };
            put!(self, "@{guard} {}.b32 {first}, {second}", transfer.verb);
        }
    }

    /// `predicate`, narrowed to where `end` is beyond `offset` if the access may be cut short.
    fn if_beyond(&mut self, transfer: &Transfer, predicate: &str, end: &str, offset: usize) -> String {
        if transfer.range.is_none() || offset == 0 {
            return predicate.to_owned();
        }
        let narrowed = self.temporary(Kind::Predicate);
        put!(self, "setp.gt.and.u32 {narrowed}, {end}, {offset}, {predicate}");
        narrowed
    }

    /// An access of at most a word, of unknown alignment.
    pub(super) fn without_branches(&mut self, transfer: &Transfer) {
        let (predicate, address) = (transfer.guard, transfer.address);
        let (Transfer { verb, base, displacement, words, .. }, bytes) =
            (transfer, transfer.access.width.bytes());
        if transfer.is_load {
            return self.load_straddling(transfer, &self.operand(predicate), &bytes.to_string());
        }
        let ([aligned, misaligned], byte) =
            (self.test_alignment(predicate, address, bytes), self.temporary(Kind::Word));
        self.pieces(transfer, &format!("@{aligned} "), bytes);
        for index in 0..i64::from(bytes) {
            put!(self, "shr.u32 {byte}, {}, {}", words[0], 8 * index);
            put!(self, "@{misaligned} {verb}.u8 [{base}+{}], {byte}", displacement + index);
        }
    }

    /// Loads the aligned words that hold any of the `bytes`, and shifts them into place.
    fn load_straddling(&mut self, transfer: &Transfer, predicate: &str, bytes: &str) {
        let (Transfer { verb, words, kind, .. }, width, address) =
            (transfer, transfer.access.width, transfer.address);
        let (start, misalignment) = (self.operand(address), self.misalignment(address, 4));
        let [first, end, spill, spills] =
            [*kind, Kind::Word, Kind::Word, Kind::Predicate].map(|kind| self.temporary(kind));
        put!(self, "and.b{} {first}, {start}, -4", kind.bits());
        put!(self, "add.u32 {end}, {misalignment}, {bytes}");
        for (offset, word) in (0..).step_by(4).zip(words) {
            let is_plain = self.guard(transfer.guard).is_empty() && transfer.range.is_none();
            let guard = if is_plain {
                String::new()
            } else {
                format!("@{} ", self.if_beyond(transfer, predicate, &end, offset))
            };
            put!(self, "{guard}{verb}.b32 {word}, [{first}+{offset}]");
        }
        put!(self, "setp.gt.and.u32 {spills}, {end}, {}, {predicate}", 4 * words.len());
        put!(self, "mov.b32 {spill}, 0");
        put!(self, "@{spills} {verb}.b32 {spill}, [{first}+{}]", 4 * words.len());
        put!(self, "shl.b32 {misalignment}, {misalignment}, 3");
        for (index, (word, next)) in words.iter().zip(words[1..].iter().chain([&spill])).enumerate() {
            put!(self, "shf.r.wrap.b32 {word}, {word}, {next}, {misalignment}");
            if transfer.range.is_some() && index > 0 {
                let is_in_range = self.if_beyond(transfer, predicate, bytes, 4 * index);
                put!(self, "selp.b32 {word}, {word}, 0, {is_in_range}");
            }
        }
        if width.bytes() == 2 {
            put!(self, "bfe.{}32 {1}, {1}, 0, 16", if width == Width::I16 { 's' } else { 'u' }, words[0]);
        }
    }

    /// Stores the `bytes` by words if the address allows, and else one by one, in a loop to keep the code small.
    fn store_in_steps(&mut self, transfer: &Transfer, predicate: &str, bytes: &str) {
        let (verb, address) = (&transfer.verb, transfer.address);
        let ([again, done], more) = ([(); 2].map(|()| self.new_label()), self.temporary(Kind::Predicate));
        if transfer.range.is_some() {
            put!(self, "@!{predicate} bra $L{done}");
        }
        if transfer.words.len() > 1 {
            let misalignment = self.misalignment(address, 4);
            put!(self, "setp.eq.u32 {more}, {misalignment}, 0");
            self.by_words(transfer, &more, bytes);
            put!(self, "@{more} bra $L{done}");
        }
        let queue: Vec<_> = transfer.words.iter().map(|_| self.temporary(Kind::Word)).collect();
        queue.iter().zip(&transfer.words).for_each(|(copy, word)| put!(self, "mov.b32 {copy}, {word}"));
        let (cursor, left, start) =
            (self.temporary(transfer.kind), self.temporary(Kind::Word), self.operand(address));
        put!(self, "mov.b{} {cursor}, {start}", transfer.kind.bits());
        put!(self, "mov.b32 {left}, {bytes}");
        self.define_label(again);
        put!(self, ".pragma \"nounroll\"");
        put!(self, "{verb}.u8 [{cursor}], {}", queue[0]);
        for (index, word) in queue.iter().enumerate() {
            put!(self, "shf.r.wrap.b32 {word}, {word}, {}, 8", queue.get(index + 1).unwrap_or(word));
        }
        put!(self, "add.s{} {cursor}, {cursor}, 1", transfer.kind.bits());
        put!(self, "sub.s32 {left}, {left}, 1");
        put!(self, "setp.ne.u32 {more}, {left}, 0");
        put!(self, "@{more} bra $L{again}");
        self.define_label(done);
    }
}
