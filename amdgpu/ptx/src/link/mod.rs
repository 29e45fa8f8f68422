//! Joins a kernel and all the functions that it can call into one control-flow graph.
//!
//! The machine code keeps its own stack, so a call is only a jump. A function is inlined at each call while a
//! budget lasts, which makes its return a jump too. Otherwise (recursion, function pointers, huge programs)
//! one copy is shared, and its return compares the link register with each possible return address.

mod addresses;
mod block;
mod loops;
mod routine;
mod waits;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::ir::{positions, reverse_postorder};
use super::{Fault, Untranslatable};
use addresses::{AddressAnalysis, Known, PRIVATE_MARK};
pub use block::{Exit, LinkedBlock, Test, predecessors};
use lazyhip_isa::Isa;
use lazyhip_isa::launch::{InitialScalar, InitialState};
use lazyhip_isa::ops::{self, Code, Mode, Op, Register, Routine, Value};
use lazyhip_object::code_object::{CodeObject, Kernel, SymbolKind};
pub use loops::SELECTOR;
pub use waits::Waits;

/// Where the calling convention keeps the return address.
const LINK: Register = Register::Scalar(30);
/// The stack pointer and the frame pointer.
pub const STACK_POINTERS: [Register; 2] = [Register::Scalar(32), Register::Scalar(33)];

/// The operations that second and later copies of functions may add. The driver's compiler gets through
/// a few thousand a second.
const COPY_BUDGET: usize = 2000;
/// A kernel with more operations is refused, because the driver would take hours to compile it.
pub const MAX_OPERATIONS: usize = 1_000_000;
/// Lifting takes about 10 KB of memory for each basic block.
pub const MAX_BASIC_BLOCKS: usize = 50_000;

pub struct Program {
    /// In reverse postorder, with no critical edges.
    pub blocks: Vec<LinkedBlock>,
    /// Whether it is recursive or calls through a pointer, so that no compiler could bound its stack.
    pub has_unbounded_stack: bool,
    pub waits: waits::Waits,
}

/// One copy of a routine.
struct Instance {
    entry: u64,
    first_block: usize,
    /// The instance that it was made for.
    caller: Option<usize>,
    /// The instances that it calls or jumps to.
    callees: BTreeSet<usize>,
    /// The basic blocks that it can return to. Each one's number is the token that stands for its return
    /// address.
    resumes: BTreeSet<usize>,
    /// The instances that it tail-calls, which return to its callers.
    tail_calls: Vec<usize>,
}

struct Linker<'a> {
    object: &'a CodeObject,
    isa: Isa,
    mode: Mode,
    has_stack: bool,
    routines: BTreeMap<u64, Rc<(Routine, AddressAnalysis)>>,
    instances: Vec<Instance>,
    shared: BTreeMap<u64, usize>,
    blocks: Vec<LinkedBlock>,
    /// Each block that returns, with its instance and the register that says where to.
    returns: Vec<(usize, usize, Register)>,
    size: usize,
    copied: usize,
    calls_by_pointer: bool,
}

pub fn link(object: &CodeObject, kernel: &Kernel, start: &InitialState) -> Result<Program, Untranslatable> {
    let mut linker = Linker {
        object,
        isa: start.isa,
        mode: start.mode,
        has_stack: start.scalars.get(3) == Some(&InitialScalar::Constant(PRIVATE_MARK)),
        routines: BTreeMap::new(),
        instances: Vec::new(),
        shared: BTreeMap::new(),
        blocks: Vec::new(),
        returns: Vec::new(),
        size: 0,
        copied: 0,
        calls_by_pointer: false,
    };
    // A workgroup may be padded with surplus threads. A warp that has only those ends at once.
    linker.add(Exit::branch(Test::NonZero(ops::EXEC), [1, 2]));
    linker.add(Exit::End);
    linker.instantiate(kernel.entry.wrapping_add(start.skipped_bytes), None);
    let mut next = 0;
    while next < linker.instances.len() {
        linker.fill(next)?;
        next += 1;
    }
    linker.connect_returns()?;
    linker.check_size()?;
    let has_unbounded_stack = linker.calls_by_pointer || linker.is_recursive();
    let mut waits = waits::Waits::new();
    for (&entry, routine) in &linker.routines {
        Code::around(start.isa, object, entry)
            .inspect(|&code| waits::add_those_of(&routine.0, code, &mut waits));
    }
    Ok(Program {
        blocks: loops::with_single_entries(block::arrange(linker.blocks))?,
        has_unbounded_stack,
        waits,
    })
}

impl Linker<'_> {
    fn add(&mut self, exit: Exit) -> usize {
        self.blocks.push(LinkedBlock::empty(exit));
        self.blocks.len() - 1
    }

    /// Puts a test in front of a block's exit.
    fn divert(&mut self, block: usize, test: Test, target: usize) -> Result<(), Untranslatable> {
        let otherwise = self.add(self.blocks[block].exit);
        self.blocks[block].exit = Exit::branch(test, [otherwise, target]);
        self.check_size()
    }

    fn check_size(&self) -> Result<(), Untranslatable> {
        if self.size > MAX_OPERATIONS || self.blocks.len() > MAX_BASIC_BLOCKS {
            Err(Untranslatable::TooLarge)
        } else {
            Ok(())
        }
    }

    fn routine(&mut self, entry: u64) -> Rc<(Routine, AddressAnalysis)> {
        let Self { object, mode, has_stack, .. } = *self;
        self.routines
            .entry(entry)
            .or_insert_with(|| Rc::new(routine::discover(self.isa, object, entry, mode, has_stack)))
            .clone()
    }

    fn operations(&mut self, entry: u64) -> usize {
        let (routine, analysis) = &*self.routine(entry);
        if analysis.exceeded_limit { MAX_OPERATIONS + 1 } else { routine::operations(routine) }
    }

    fn instantiate(&mut self, entry: u64, caller: Option<usize>) -> usize {
        self.size += self.operations(entry);
        let first_block = self.add(Exit::End);
        self.instances.push(Instance {
            entry,
            first_block,
            caller,
            callees: BTreeSet::new(),
            resumes: BTreeSet::new(),
            tail_calls: Vec::new(),
        });
        self.instances.len() - 1
    }

    /// The instance of the routine at `entry` that `caller` is to use.
    fn callee(&mut self, entry: u64, caller: usize, may_copy: bool) -> usize {
        let shared = self.shared.get(&entry).copied();
        let instance = shared.unwrap_or_else(|| self.new_callee(entry, caller, may_copy));
        self.instances[caller].callees.insert(instance);
        instance
    }

    fn new_callee(&mut self, entry: u64, caller: usize, may_copy: bool) -> usize {
        let mut callers = std::iter::successors(Some(caller), |&instance| self.instances[instance].caller);
        let recurs = callers.any(|instance| self.instances[instance].entry == entry);
        let cost = if self.routines.contains_key(&entry) { self.operations(entry) + 1 } else { 0 };
        // If there can be no second copy, the first is the one to share.
        let is_small = self.operations(entry) < COPY_BUDGET;
        let is_copy = may_copy && !recurs && is_small && self.copied + cost <= COPY_BUDGET;
        self.copied += if is_copy { cost } else { 0 };
        let instance = self.instantiate(entry, Some(caller));
        if !is_copy {
            self.shared.insert(entry, instance);
        }
        instance
    }

    /// Whether the call graph has a cycle. Shared instances can call each other though neither was made for
    /// the other.
    fn is_recursive(&self) -> bool {
        let (count, callees) = (self.instances.len(), |caller: usize| self.instances[caller].callees.iter());
        let order = reverse_postorder(count, 0, |caller| callees(caller).copied().collect());
        let positions = positions(count, &order);
        (0..count).any(|caller| callees(caller).any(|&callee| positions[callee] <= positions[caller]))
    }

    /// Every possible target of a function pointer, since another kernel may have made the pointer.
    fn functions(&self) -> BTreeSet<u64> {
        let named = self.object.symbols().iter().filter(|symbol| symbol.kind == SymbolKind::Function);
        let stored = self.object.relocations().iter().filter(|entry| entry.in_image).map(|entry| entry.value);
        let mut functions: BTreeSet<_> = named.map(|symbol| symbol.address).chain(stored).collect();
        functions.retain(|&address| Code::around(self.isa, self.object, address).is_some());
        self.object.kernels().iter().for_each(|kernel| _ = functions.remove(&kernel.entry));
        functions
    }

    fn fill(&mut self, instance: usize) -> Result<(), Untranslatable> {
        self.check_size()?;
        let (routine, analysis) = &*self.routine(self.instances[instance].entry);
        let numbers: BTreeMap<_, _> =
            routine.blocks.keys().map(|&offset| (offset, self.add(Exit::End))).collect();
        self.blocks[self.instances[instance].first_block].exit = Exit::Jump(numbers[&routine.entry]);
        for (offset, block) in &routine.blocks {
            let (number, at) = (numbers[offset], block.exit_offset);
            self.blocks[number].ops = analysis.with_private_marks(&block.ops);
            self.blocks[number].exit = match block.exit {
                ops::Exit::Jump(target) => Exit::Jump(numbers[&target]),
                ops::Exit::Branch { condition, if_zero, if_nonzero } => {
                    Exit::branch(Test::NonZero(condition), [numbers[&if_zero], numbers[&if_nonzero]])
                }
                ops::Exit::End => Exit::End,
                ops::Exit::Trap => Exit::Fail(Fault::Trap, at),
                ops::Exit::Refuse(_) => Exit::Fail(Fault::Instruction, at),
                ops::Exit::Call { .. } | ops::Exit::Indirect { .. } => Exit::Fail(Fault::Jump, at),
            };
            let known = analysis.targets.get(offset).copied();
            match block.exit {
                ops::Exit::Call { target, resume } => {
                    let resume = self.add(Exit::Jump(numbers[&resume]));
                    if let Some((_, last)) = self.blocks[number].ops.last_mut()
                        && let Op::ImageAddress { dst, .. } = *last
                    {
                        *last = Op::move_to(dst, Value::Constant(resume as u64), 2);
                    }
                    for callee in self.jump(instance, number, target, known)? {
                        self.instances[callee].resumes.insert(resume);
                    }
                }
                ops::Exit::Indirect { target } => {
                    if known != Some(Known::Return) && (known.is_some() || target != LINK) {
                        let callees = self.jump(instance, number, target, known)?;
                        self.instances[instance].tail_calls.extend(callees);
                    }
                    if !matches!(known, Some(Known::Image(_))) {
                        self.returns.push((number, instance, target));
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Connects `block` to the functions that `target` can hold, and returns their instances.
    fn jump(
        &mut self,
        caller: usize,
        block: usize,
        target: Register,
        known: Option<Known>,
    ) -> Result<Vec<usize>, Untranslatable> {
        if let Some(Known::Image(entry)) = known {
            let callee = self.callee(entry, caller, true);
            self.blocks[block].exit = Exit::Jump(self.instances[callee].first_block);
            return self.check_size().map(|()| vec![callee]);
        }
        self.calls_by_pointer = true;
        let functions = self.functions();
        let lead_to = |entry| {
            let callee = self.callee(entry, caller, false);
            self.divert(block, Test::Address(target, entry), self.instances[callee].first_block)?;
            Ok(callee)
        };
        functions.into_iter().map(lead_to).collect()
    }

    fn connect_returns(&mut self) -> Result<(), Untranslatable> {
        let mut pending: Vec<_> = (0..self.instances.len()).collect();
        while let Some(instance) = pending.pop() {
            for callee in self.instances[instance].tail_calls.clone() {
                let mut resumes = self.instances[instance].resumes.clone();
                if !resumes.is_subset(&self.instances[callee].resumes) {
                    self.instances[callee].resumes.append(&mut resumes);
                    pending.push(callee);
                }
            }
        }
        for (block, instance, target) in std::mem::take(&mut self.returns) {
            let mut resumes = self.instances[instance].resumes.clone();
            // If there is no other target, the last return address needs no test.
            if matches!(self.blocks[block].exit, Exit::Fail(..))
                && let Some(last) = resumes.pop_last()
            {
                self.blocks[block].exit = Exit::Jump(last);
            }
            for resume in resumes {
                self.divert(block, Test::Token(target, resume as u64), resume)?;
            }
        }
        Ok(())
    }
}
