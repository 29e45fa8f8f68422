//! The accesses that one instruction may not be able to make: those that may be misaligned, or cut short by the end of
//! a buffer.

use super::memory::Transfer;
use super::{Writer, put};
use crate::ir::{Id, Kind};
use lazyhip_isa::ops::Width;

impl Writer<'_> {
    /// One instruction if the address is a multiple of `whole` at run time and all words are in range, and otherwise a
    /// slow path, which is written after the kernel's end.
    pub(super) fn with_slow_path(&mut self, transfer: &Transfer, predicate: Id, address: Id, whole: u32) {
        let (access, [slow, done]) = (transfer.access, [(); 2].map(|()| self.new_label()));
        let mut bytes = access.width.bytes().to_string();
        let is_odd = self.temporary(Kind::Predicate);
        if u32::from(access.alignment) < whole {
            let misalignment = self.misalignment(address, whole);
            put!(self, "setp.ne.u32 {is_odd}, {misalignment}, 0");
        } else {
            put!(self, "mov.pred {is_odd}, 0");
        }
        if let Some(available) = &transfer.available {
            put!(self, "setp.lt.or.u32 {is_odd}, {available}, {bytes}, {is_odd}");
        }
        let own_guard = self.guard(predicate);
        if !own_guard.is_empty() {
            put!(self, "and.pred {is_odd}, {is_odd}, {}", self.operand(predicate));
        }
        put!(self, "@{is_odd} bra $L{slow}");
        self.pieces(transfer, &own_guard, whole);
        self.define_label(done);

        std::mem::swap(&mut self.text, &mut self.slow_paths);
        self.define_label(slow);
        if transfer.is_load {
            transfer.words.iter().for_each(|word| put!(self, "mov.b32 {word}, 0"));
        }
        if let Some(available) = &transfer.available {
            let most = std::mem::replace(&mut bytes, self.temporary(Kind::Word));
            put!(self, "setp.lt.u32 {is_odd}, {available}, 4");
            put!(self, "@{is_odd} bra $L{done}");
            put!(self, "min.u32 {bytes}, {available}, {most}");
            put!(self, "and.b32 {bytes}, {bytes}, -4");
        }
        let guard = self.temporary(Kind::Predicate);
        put!(self, "mov.pred {guard}, 1");
        match (access.alignment >= 4, transfer.is_load) {
            (true, _) => self.by_words(transfer, &guard, &bytes),
            (false, true) => self.load_straddling(transfer, &guard, address, &bytes),
            (false, false) => self.store_in_steps(transfer, address, &bytes),
        }
        put!(self, "bra $L{done}");
        std::mem::swap(&mut self.text, &mut self.slow_paths);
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
        if transfer.available.is_none() || offset == 0 {
            return predicate.to_owned();
        }
        let narrowed = self.temporary(Kind::Predicate);
        put!(self, "setp.gt.and.u32 {narrowed}, {end}, {offset}, {predicate}");
        narrowed
    }

    /// An access of at most a word, of unknown alignment.
    pub(super) fn without_branches(&mut self, transfer: &Transfer, predicate: Id, address: Id) {
        let (Transfer { verb, base, displacement, words, .. }, bytes) =
            (transfer, transfer.access.width.bytes());
        if transfer.is_load {
            return self.load_straddling(transfer, &self.operand(predicate), address, &bytes.to_string());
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
    fn load_straddling(&mut self, transfer: &Transfer, predicate: &str, address: Id, bytes: &str) {
        let (Transfer { verb, words, kind, .. }, width) = (transfer, transfer.access.width);
        let (start, misalignment) = (self.operand(address), self.misalignment(address, 4));
        let [first, end, spill, spills] =
            [*kind, Kind::Word, Kind::Word, Kind::Predicate].map(|kind| self.temporary(kind));
        put!(self, "and.b{} {first}, {start}, -4", kind.bits());
        put!(self, "add.u32 {end}, {misalignment}, {bytes}");
        for (offset, word) in (0..).step_by(4).zip(words) {
            let guard = self.if_beyond(transfer, predicate, &end, offset);
            put!(self, "@{guard} {verb}.b32 {word}, [{first}+{offset}]");
        }
        put!(self, "setp.gt.and.u32 {spills}, {end}, {}, {predicate}", 4 * words.len());
        put!(self, "mov.b32 {spill}, 0");
        put!(self, "@{spills} {verb}.b32 {spill}, [{first}+{}]", 4 * words.len());
        put!(self, "shl.b32 {misalignment}, {misalignment}, 3");
        for (index, (word, next)) in words.iter().zip(words[1..].iter().chain([&spill])).enumerate() {
            put!(self, "shf.r.wrap.b32 {word}, {word}, {next}, {misalignment}");
            if transfer.available.is_some() && index > 0 {
                let is_in_range = self.if_beyond(transfer, predicate, bytes, 4 * index);
                put!(self, "selp.b32 {word}, {word}, 0, {is_in_range}");
            }
        }
        if width.bytes() == 2 {
            put!(self, "bfe.{}32 {1}, {1}, 0, 16", if width == Width::I16 { 's' } else { 'u' }, words[0]);
        }
    }

    /// Stores the `bytes` by words if the address allows, and else one by one, in a loop to keep the code small.
    fn store_in_steps(&mut self, transfer: &Transfer, address: Id, bytes: &str) {
        let verb = &transfer.verb;
        let ([again, done], more) = ([(); 2].map(|()| self.new_label()), self.temporary(Kind::Predicate));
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
