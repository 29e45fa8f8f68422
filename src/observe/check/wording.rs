//! What each kind of report says.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use lazyhip_cpu::check::{Action, Event, Finding, Location, Place, Problem, Touch};
use lazyhip_isa::ops::Register;
use lazyhip_object::code_object::demangle;
use lazyhip_object::debug_info::Frame;

use super::host_access::Access;
use super::memory::{Record, Region};
use super::order::{self, Race};
use super::report::{Kind, Mistake, Origin, Section};
use super::work::{KernelCode, Task, Work};
use super::{CallSite, Checks};

type Site = Option<Arc<CallSite>>;

impl Origin {
    fn of_site(site: &Site) -> Self {
        Self(site.clone().map(|site| site as _), Vec::new())
    }

    fn of_instruction(code: &KernelCode, place: &Place) -> Self {
        Self(Some(Arc::clone(&code.object) as _), offsets(place).collect())
    }
}

fn offsets(place: &Place) -> impl Iterator<Item = u64> {
    iter::once(place.offset).chain(place.callers.iter().copied())
}

fn noun(touch: Touch) -> &'static str {
    match touch {
        Touch::Write => "write",
        Touch::Atomic => "atomic write",
        Touch::Read => "read",
        Touch::AtomicRead => "atomic read",
    }
}

fn name_of(task: &Task) -> &'static str {
    match task {
        Task::Kernel(_) => "kernel",
        Task::Copy => "copy",
        Task::Fill => "fill",
        Task::Value => "write of a value",
        Task::Allocation => "allocation",
        Task::Free => "free",
    }
}

fn deed(action: Action) -> String {
    match action {
        Action::Access { touch, bytes } => return format!("{bytes}-byte {}", noun(touch)),
        Action::Barrier => "barrier reached",
        Action::Operand => "use of the register",
        Action::Load => "load of the register",
        Action::Branch => "branch on the value",
        Action::Address => "use of the value in an address",
        Action::Output => "store of the value",
    }
    .to_owned()
}

/// `thread` is a block and a thread in it.
fn in_kernel(
    role: &'static str,
    deed: &str,
    code: &KernelCode,
    place: &Place,
    thread: Option<[[u32; 3]; 2]>,
) -> Section {
    let who = thread.map_or(String::new(), |thread| {
        let [block, thread] = thread.map(|[x, y, z]| format!("({x}, {y}, {z})"));
        format!(" by thread {thread} of block {block}")
    });
    let frames = offsets(place).flat_map(|offset| {
        let frames = code.object.frames_at(offset);
        let function =
            code.object.function_at(offset).filter(|_| frames.is_empty() && !place.callers.is_empty());
        let bare = function.map(|it| Frame { function: demangle(&it.name).into_owned(), ..Frame::default() });
        frames.into_iter().chain(bare)
    });
    Section {
        role,
        heading: format!("{deed}{who} in kernel {}, offset {:#x}", code.name, place.offset),
        frames: frames.collect(),
        instruction: Some((code.name.clone(), place.offset)),
        thread,
        call: None,
        is_culprit: true,
    }
}

/// `heading` has `{}` in the place of the call's name.
fn on_host(role: &'static str, heading: &str, site: &Site) -> Option<Section> {
    let site = site.as_ref()?;
    let (heading, frames) = (heading.replacen("{}", site.call, 1), site.frames().to_vec());
    Some(Section { role, heading, frames, call: Some(site.call), ..Section::default() })
}

fn culprit(section: Option<Section>) -> Option<Section> {
    section.map(|section| Section { is_culprit: true, ..section })
}

fn launch(role: &'static str, work: &Work) -> Option<Section> {
    on_host(role, &format!("launched by {{}} on {}", work.stream), &work.site)
}

/// Where it was allocated and, if that is the mistake, freed.
fn life_of(record: &Record, kind: Kind) -> impl Iterator<Item = Section> + use<> {
    let (made, ended) = if record.region == Region::Registered {
        ("registered", "unregistered")
    } else {
        ("allocated", "freed")
    };
    let free =
        (kind == Kind::UseAfterFree).then(|| on_host("free", &format!("{ended} by {{}}"), &record.freed_at));
    free.flatten().into_iter().chain(on_host("allocation", &format!("{made} by {{}}"), &record.allocated_at))
}

fn whole(Record { bytes, region, .. }: &Record) -> String {
    format!("{region} ({} bytes at {:#x})", bytes.end - bytes.start, bytes.start)
}

fn within(address: u64, record: Option<&Record>) -> String {
    let place =
        record.map(|record| format!(", {} bytes into {}", address - record.bytes.start, whole(record)));
    format!("{address:#x}{}", place.unwrap_or_default())
}

impl Checks {
    pub(super) fn report_finding(&self, work: &Work, finding: &Finding) {
        let (Task::Kernel(code), Finding { problem, event, other, count }) = (&work.task, finding) else {
            return;
        };
        let record_at = |address| self.records.lock().holding(address).cloned();
        let is_freed = |address| record_at(address).is_some_and(|record| record.is_freed);
        let kind = match *problem {
            Problem::OutOfBounds(Location::Global(address)) if is_freed(address) => Kind::UseAfterFree,
            Problem::OutOfBounds(_) => Kind::OutOfBounds,
            Problem::Unwritten(_) => Kind::UninitializedRead,
            Problem::Race(_) => Kind::Race,
            Problem::SkippedBarrier => Kind::SkippedBarrier,
            Problem::MissingWait(_) => Kind::MissingWait,
        };
        let locate = |location| match location {
            Location::Shared { offset, size } => {
                (format!("byte {offset} of the block's {size} bytes of shared memory"), None)
            }
            Location::Global(address) if kind == Kind::OutOfBounds => {
                let (place, neighbour) = code.space.describe(address);
                (format!("{address:#x}, {place}"), neighbour.and_then(record_at))
            }
            Location::Global(address) => (within(address, record_at(address).as_ref()), record_at(address)),
        };
        let describe = || {
            let access = deed(event.action);
            let about = |location, words: &dyn Fn(String) -> String| {
                let (place, record) = locate(location);
                (words(place), record)
            };
            let (summary, record) = match *problem {
                Problem::OutOfBounds(at) => about(at, &|place| format!("{access} at {place}")),
                Problem::Unwritten(at) => about(at, &|place| format!("nothing has written {place}")),
                Problem::Race(at) => {
                    about(at, &|place| format!("nothing orders two waves' accesses to {place}"))
                }
                Problem::SkippedBarrier => {
                    ("part of a block skips a barrier, and goes on to another".into(), None)
                }
                Problem::MissingWait(register) => {
                    let (Register::Scalar(number) | Register::Vector(number)) = register;
                    let file = if matches!(register, Register::Scalar(_)) { 's' } else { 'v' };
                    (format!("{file}{number} is used before the wait for its load"), None)
                }
            };
            let section = |role, event: &Event| {
                in_kernel(role, &deed(event.action), code, &event.place, Some([event.block, event.thread]))
            };
            // One read that many instructions depend on is one mistake.
            let is_culprit = kind != Kind::UninitializedRead;
            let other = other.iter().map(|other| Section { is_culprit, ..section("other", other) });
            let sections = iter::once(section("event", event)).chain(other).chain(launch("launch", work));
            (summary, sections.chain(record.iter().flat_map(|it| life_of(it, kind))).collect())
        };
        self.reports.add(Mistake {
            kind,
            key: iter::once(event).chain(other).map(|it| Origin::of_instruction(code, &it.place)).collect(),
            count: *count,
            is_ignored: Box::new(|ignored| ignored.has_work(work)),
            describe: Box::new(describe),
        });
    }
}

pub fn stream_race<'a>(Race { address, accesses }: &'a Race, record: Option<&'a Record>) -> Mistake<'a> {
    let origin = |order::Access { work, place, .. }: &order::Access| match (&work.task, place) {
        (Task::Kernel(code), Some(place)) => Origin::of_instruction(code, place),
        _ => Origin::of_site(&work.site),
    };
    let sections = |[role, launch_role]: [&'static str; 2],
                    order::Access { touch, work, place, thread }: &order::Access| {
        let deed = match (&work.task, place) {
            (Task::Kernel(code), Some(place)) => {
                return [
                    Some(in_kernel(role, noun(*touch), code, place, *thread)),
                    launch(launch_role, work),
                ];
            }
            (Task::Allocation | Task::Free, _) => name_of(&work.task),
            _ => noun(*touch),
        };
        [culprit(on_host(role, &format!("{deed} by {{}} on {}", work.stream), &work.site)), None]
    };
    let describe = move || {
        let [earlier, later] = accesses;
        let [first, second] = [later, earlier].map(|access| name_of(&access.work.task));
        let summary = format!(
            "no event or wait orders the {first} and the earlier {second} at {}",
            within(*address, record)
        );
        let sections = [sections(["event", "launch"], later), sections(["other", "other-launch"], earlier)];
        // A stream-ordered allocation or free is among the two already.
        let is_shown =
            accesses.iter().any(|access| matches!(access.work.task, Task::Allocation | Task::Free));
        let allocation =
            record.filter(|_| !is_shown).into_iter().flat_map(|it| life_of(it, Kind::StreamRace));
        (summary, sections.into_iter().flatten().flatten().chain(allocation).collect())
    };
    Mistake {
        kind: Kind::StreamRace,
        key: accesses.iter().map(origin).collect(),
        count: 1,
        // The program can race with a library that has no mistake of its own.
        is_ignored: Box::new(|ignored| accesses.iter().all(|access| ignored.has_work(&access.work))),
        describe: Box::new(describe),
    }
}

pub fn refusal<'a>(work: &'a Work, touch: Touch, bytes: Range<u64>, record: &'a Record) -> Mistake<'a> {
    // Where the range fits, another thread has begun to free it.
    let kind =
        if record.is_freed || bytes.end <= record.bytes.end { Kind::UseAfterFree } else { Kind::OutOfBounds };
    let describe = move || {
        let access = format!("{}-byte {}", bytes.end - bytes.start, noun(touch));
        let summary = format!("{access} at {}; the call is refused", within(bytes.start, Some(record)));
        let call = culprit(on_host("event", &format!("{access} by {{}}"), &work.site));
        (summary, call.into_iter().chain(life_of(record, kind)).collect())
    };
    Mistake {
        kind,
        key: vec![Origin::of_site(&work.site)],
        count: 1,
        is_ignored: Box::new(|ignored| ignored.has_work(work)),
        describe: Box::new(describe),
    }
}

/// `before` is the call that has noticed it, unless the process is ending.
pub fn host_access<'a>(access: &'a Access, before: &'a Site, record: &'a Record) -> Mistake<'a> {
    let describe = || {
        let after = culprit(on_host("after", "it did so after {}", &access.after));
        let before = on_host("before", "and before {}", before);
        let allocation = life_of(record, Kind::HostAccess).map(|it| Section { is_culprit: true, ..it });
        let summary = format!("the host has read or written {} through a device pointer", whole(record));
        (summary, after.into_iter().chain(before).chain(allocation).collect())
    };
    Mistake {
        kind: Kind::HostAccess,
        key: [&access.after, &record.allocated_at].map(Origin::of_site).into(),
        count: 1,
        is_ignored: Box::new(|_| false),
        describe: Box::new(describe),
    }
}
