//! Seeded kernels of regular accesses, which the checks take in bulk, against a model that goes word by word.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use fastrand::Rng;
use lazyhip_cpu::Launch;
use lazyhip_cpu::check::{Action, LaunchReport, Location, Problem, Touch};

use super::by_hand::kernel;
use super::report_of;
use crate::device::{Device, launch};

/// Of each kind of memory.
const WORDS: u32 = 16000;
const CASES: u64 = 150;

/// A loop around one instruction. All distances are in words.
#[derive(Clone, Debug)]
struct Access {
    touch: Touch,
    words: u32,
    start: u32,
    /// The threads are in rows of this many.
    width: u32,
    /// To the next thread, row, block and round.
    steps: [u32; 4],
    rounds: u32,
    threads: Range<u32>,
    blocks: Range<u32>,
    /// How many barriers come before it.
    epoch: u32,
}

#[derive(Debug)]
struct Case {
    is_shared: bool,
    blocks: u32,
    threads: u32,
    accesses: Vec<Access>,
}

/// What one thread does to one word.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Deed {
    touch: Touch,
    block: u32,
    thread: u32,
    epoch: u32,
}

impl Access {
    fn word(&self, block: u32, thread: u32, round: u32) -> u32 {
        let counts = [thread % self.width, thread / self.width, block, round];
        self.start + counts.into_iter().zip(self.steps).map(|(count, step)| count * step).sum::<u32>()
    }

    /// Every store has values of its own, since unordered stores of one value are no race.
    fn assembly(&self, number: u32, is_shared: bool, target: &str) -> String {
        let Self { width, rounds, threads, blocks, .. } = self;
        let (start, [thread_step, row_step, block_step, round_step]) =
            (4 * self.start, self.steps.map(|step| 4 * step));
        let (bits, suffix) = (32 * self.words, ["", "x2", "x3", "x4"][self.words as usize - 1]);
        let data = format!("v[4:{}]", 3 + self.words);
        let instruction = match (self.touch, is_shared) {
            (Touch::Read, true) => format!("ds_read_b{bits} {data}, v2"),
            (Touch::Read, false) => format!("global_load_dword{suffix} {data}, v2, s[12:13]"),
            (Touch::Write, true) => format!("ds_write_b{bits} v2, {data}"),
            (Touch::Write, false) => format!("global_store_dword{suffix} v2, {data}, s[12:13]"),
            (_, true) => "ds_add_u32 v2, v4".into(),
            (_, false) => "global_atomic_add v2, v4, s[12:13]".into(),
        };
        let vcc = if target == "gfx942" { "vcc, " } else { "" };
        format!(
            "s_mov_b64 s[16:17], exec; s_cmp_lt_u32 s2, {}; s_cbranch_scc1 2f; s_cmp_ge_u32 s2, {}; s_cbranch_scc1 2f
            v_and_b32 v8, {}, v0; v_mul_u32_u24 v8, {thread_step}, v8; v_lshrrev_b32 v9, {}, v0
            v_mul_u32_u24 v9, {row_step}, v9; s_mul_i32 s4, s2, {block_step}; s_add_u32 s4, s4, {start}
            s_lshl_b32 s5, s2, 10; s_add_u32 s5, s5, {}; s_mov_b32 s6, {rounds}
            v_cmpx_le_u32 {vcc}{}, v0; v_cmpx_gt_u32 {vcc}{}, v0
            1: v_add3_u32 v2, v8, v9, s4; v_or_b32 v4, s5, v0; v_mov_b32 v5, v4; v_mov_b32 v6, v4; v_mov_b32 v7, v4
            {instruction}; s_waitcnt 0; s_add_u32 s4, s4, {round_step}; s_add_u32 s5, s5, 0x10000
            s_sub_u32 s6, s6, 1; s_cmp_lg_u32 s6, 0; s_cbranch_scc1 1b
            2: s_mov_b64 exec, s[16:17]\n",
            blocks.start,
            blocks.end,
            width - 1,
            width.ilog2(),
            (number + 1) << 26,
            threads.start,
            threads.end,
        )
    }
}

impl Case {
    /// Most of its accesses are of one kind. One thread's is of another, so a race often hangs on a single word.
    fn random(random: &mut Rng) -> Self {
        let (is_shared, threads) = (random.bool(), pick(random, [64, 96, 128, 256, 512]));
        let blocks = if is_shared { random.u32(1..4) } else { random.u32(1..9) };
        let mut case = Self { is_shared, blocks, threads, accesses: Vec::new() };
        let touch = pick(random, [Touch::Read, Touch::Read, Touch::Write, Touch::Atomic]);
        for _ in 0..random.u32(1..5) {
            let access = std::iter::repeat_with(|| case.pattern(random, touch)).find(|access| {
                (0..threads)
                    .all(|thread| access.word(blocks - 1, thread, access.rounds - 1) + access.words <= WORDS)
            });
            case.accesses.extend(access);
        }
        let model = case.accesses[random.usize(..case.accesses.len())].clone();
        let (block, thread) = (random.u32(..blocks), random.u32(..threads));
        let either =
            |random: &mut Rng, own: u32, count: u32| if random.bool() { own } else { random.u32(..count) };
        let start = model.word(
            either(random, block, blocks),
            either(random, thread, threads),
            random.u32(..model.rounds),
        );
        let single = Access {
            touch: if touch == Touch::Write || random.u8(..4) == 0 { Touch::Read } else { Touch::Write },
            words: 1,
            start,
            steps: [0; 4],
            rounds: 1,
            threads: thread..thread + 1,
            blocks: block..block + 1,
            ..model
        };
        let position = random.usize(..=case.accesses.len());
        case.accesses.insert(position, single);
        let mut epoch = 0;
        for access in &mut case.accesses {
            epoch += u32::from(random.u8(..3) == 0);
            access.epoch = epoch;
        }
        case
    }

    fn pattern(&self, random: &mut Rng, touch: Touch) -> Access {
        let words = if touch == Touch::Atomic { 1 } else { pick(random, [1, 1, 1, 2, 3, 4]) };
        let (width, is_dense) =
            (pick(random, [4, 8, 16, 32, 512]), touch == Touch::Write && random.u8(..4) != 0);
        let thread_step = if is_dense { words } else { pick(random, [0, 1, words, words, 33]) };
        let row = width.min(self.threads) * thread_step;
        let row_step =
            if is_dense { row + random.u32(..2) } else { pick(random, [0, 1, row, row + 1, 1024]) };
        let all = row_step * self.threads.div_ceil(width);
        let block_step = if is_dense { all } else { pick(random, [0, row, all]) };
        let rounds = if is_dense { 1 } else { pick(random, [1, 1, 3, 40, 300]) };
        let rounds = if self.is_shared { rounds } else { rounds.min(40) };
        let margin = pick(random, [0, 0, 0, 1, 37]);
        Access {
            touch,
            words,
            start: if is_dense { random.u32(..WORDS) } else { pick(random, [0, 1, 32, 1000]) },
            width,
            steps: [thread_step, row_step, block_step, pick(random, [0, words, row])],
            rounds,
            threads: margin..self.threads - margin / 2,
            blocks: 0..self.blocks,
            epoch: 0,
        }
    }

    fn assembly(&self, target: &str) -> String {
        // Memory that is all written takes other paths than memory that is not.
        let mut text = String::new();
        if self.is_shared && self.threads.is_power_of_two() {
            text = format!(
                "v_mov_b32 v2, 0; s_mov_b32 s4, 0; 1: v_or_b32 v3, s4, v1; ds_write_b32 v3, v2
                s_add_u32 s4, s4, {}; s_cmp_lt_u32 s4, 0x10000; s_cbranch_scc1 1b; s_waitcnt 0; s_barrier\n",
                4 * self.threads
            );
        }
        let mut epoch = 0;
        for (number, access) in (0..).zip(&self.accesses) {
            text +=
                &"s_barrier\n".repeat((access.epoch - std::mem::replace(&mut epoch, access.epoch)) as usize);
            text += &access.assembly(number, self.is_shared, target);
        }
        text
    }

    fn deeds(&self) -> BTreeMap<u32, BTreeSet<Deed>> {
        let mut deeds = BTreeMap::<_, BTreeSet<_>>::new();
        for access @ &Access { touch, epoch, .. } in &self.accesses {
            for (block, thread) in access
                .blocks
                .clone()
                .flat_map(|block| access.threads.clone().map(move |thread| (block, thread)))
            {
                let starts = (0..access.rounds).map(|round| access.word(block, thread, round));
                for word in starts.flat_map(|start| start..start + access.words) {
                    deeds.entry(word).or_default().insert(Deed { touch, block, thread, epoch });
                }
            }
        }
        deeds
    }

    fn race(&self, one: &Deed, other: &Deed, lanes: u32) -> bool {
        let is_unordered = if one.block == other.block {
            one.epoch == other.epoch && one.thread / lanes != other.thread / lanes
        } else {
            !self.is_shared
        };
        is_unordered && (one.touch != other.touch || one.touch == Touch::Write)
    }

    /// Says whether it has a race.
    fn judge(&self, report: &LaunchReport, memory: u64, lanes: u32) -> bool {
        let deeds = self.deeds();
        let has_race = deeds.values().any(|deeds| {
            // Thousands of reads can share a word, and need not be compared with each other.
            let last_touch = deeds.last().unwrap().touch;
            let mut firsts =
                deeds.iter().filter(|deed| deed.touch != last_touch || deed.touch == Touch::Write);
            firsts.any(|one| deeds.iter().any(|other| self.race(one, other, lanes)))
        });
        let mut found = false;
        for finding in &report.findings {
            let word = match finding.problem {
                Problem::Race(Location::Shared { offset, .. }) => offset / 4,
                Problem::Race(Location::Global(address)) => (address - memory) as u32 / 4,
                // An update depends on the old value.
                Problem::Unwritten(Location::Shared { .. }) if !self.threads.is_power_of_two() => continue,
                _ => panic!("{finding:?} in {self:?}"),
            };
            let [ones, others] = [&finding.event, finding.other.as_ref().unwrap()].map(|event| {
                let Action::Access { touch, .. } = event.action else { panic!("{event:?}") };
                let is_named = move |deed: &&Deed| {
                    (deed.touch, deed.block, deed.thread) == (touch, event.block[0], event.thread[0])
                };
                Vec::from_iter(deeds[&word].iter().filter(is_named))
            });
            let is_real = ones.iter().any(|one| others.iter().any(|other| self.race(one, other, lanes)));
            assert!(is_real, "{finding:?} in {self:?}");
            found = true;
        }
        assert_eq!(found, has_race, "{self:?}");
        if !self.is_shared {
            self.judge_footprint(report, memory, &deeds);
        }
        has_race
    }

    fn judge_footprint(&self, report: &LaunchReport, memory: u64, deeds: &BTreeMap<u32, BTreeSet<Deed>>) {
        let words = report
            .footprint
            .iter()
            .flat_map(|extent| extent.bytes.clone().step_by(4).map(|at| (at, extent.touch)));
        let expected =
            deeds.iter().map(|(&word, deeds)| (memory + 4 * u64::from(word), deeds.first().unwrap().touch));
        assert!(words.clone().eq(expected), "{self:?}");
        for (address, touch) in words {
            let (block, thread) = report.witnesses.at(address + 3).unwrap();
            let is_named =
                |deed: &Deed| (deed.touch, deed.block, deed.thread) == (touch, block[0], thread[0]);
            assert!(
                deeds[&((address - memory) as u32 / 4)].iter().any(is_named),
                "{} in {self:?}",
                address - memory
            );
        }
    }
}

fn pick<const N: usize, T: Copy>(random: &mut Rng, choices: [T; N]) -> T {
    choices[random.usize(..N)]
}

fn agree_with_the_model(target: &str, lanes: u32) {
    let mut races = 0;
    for seed in 0..CASES {
        let (case, device) =
            (Case::random(&mut Rng::with_seed(seed << 8 | u64::from(lanes))), Device::checked());
        let memory = device.zeros(WORDS as usize);
        let launch = Launch {
            dynamic_lds: 0x10000 - 256,
            ..launch(case.blocks, case.threads, &[memory.address(), 0])
        };
        let report = report_of(&kernel(&device, target, &case.assembly(target)), launch);
        races += u64::from(case.judge(&report, memory.address(), lanes));
    }
    assert!((CASES / 5..CASES * 4 / 5).contains(&races), "{races} of the cases race");
}

#[test]
#[ignore = "needs llvm-19"]
fn waves_of_32_agree_with_the_model() {
    agree_with_the_model("gfx1030", 32);
}

#[test]
#[ignore = "needs llvm-19"]
fn waves_of_64_agree_with_the_model() {
    agree_with_the_model("gfx942", 64);
}
