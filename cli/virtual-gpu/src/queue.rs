//! Queues: rings of packets that the host writes, and that start in order.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU16, AtomicU64};

use lazyhip::internal::virtual_gpu::monotonic_nanoseconds;
use lazyhip_cpu::{Dispatch, Launch, RawLaunch};
use lazyhip_isa::launch::{self, PACKET_BYTES, QUEUE_BYTES};

use crate::agent::Agent;
use crate::device::{Device, device};
use crate::export::{Out, UserData, exports};
use crate::fault::{Cause, Failure, QueueCallback};
use crate::memory::DevicePages;
use crate::packet::{Command, INVALID, KernelDispatch, Packet};
use crate::scheduler::{Job, Work};
use crate::signal::Owner;
use crate::status::Status;

/// In packets.
pub const QUEUE_SIZES: RangeInclusive<u32> = 64..=1 << 17;
const COOPERATIVE: u32 = 2;

/// The start of `amd_queue_t`, which HIP and kernels read directly. A queue's handle is its address.
#[repr(C)]
struct Header {
    kind: u32,
    features: u32,
    ring: u64,
    doorbell: u64,
    size: u32,
    reserved: u32,
    id: u64,
    unused: [u64; 2],
    write_index: AtomicU64,
    /// These begin with the apertures.
    for_kernels: [u64; 8],
    read_index: AtomicU64,
}

/// What a queue does next.
pub enum Step {
    Start(Job),
    /// A packet has completed at once.
    Completed,
    /// Nothing, until a signal changes or a job ends.
    Wait,
    /// Nothing, but it waits for a value that the host may change by a plain store.
    Poll,
}

pub struct Queue {
    /// The header, and then the ring.
    pages: DevicePages,
    _doorbell: Owner,
    agent: Agent,
    size: u64,
    is_cooperative: bool,
    callback: Option<(QueueCallback, UserData)>,
    /// The index of the first packet that has not started.
    next: u64,
    /// Kernels read their own packets, so these keep their slots.
    running: BTreeSet<u64>,
    has_failed: bool,
}

impl Queue {
    pub fn handle(&self) -> u64 {
        self.pages.address()
    }

    fn header(&self) -> &Header {
        // SAFETY: the pages begin with one, of which the host changes only atomics.
        unsafe { &*(self.handle() as *const Header) }
    }

    fn slot(&self, index: u64) -> u64 {
        self.handle() + QUEUE_BYTES as u64 + index % self.size * PACKET_BYTES as u64
    }

    fn packet_header(&self, index: u64) -> &AtomicU16 {
        // SAFETY: the slot lies in the queue's pages, and HSA has the host write a header atomically.
        unsafe { AtomicU16::from_ptr(self.slot(index) as *mut u16) }
    }

    fn oldest_unfinished(&self) -> u64 {
        self.running.first().copied().unwrap_or(self.next)
    }

    fn peek(&self) -> Option<Packet> {
        // The host reserves an index before its slot is free, so the slot may still hold an older packet.
        let end = self.header().write_index.load(SeqCst).min(self.oldest_unfinished() + self.size);
        let is_written = self.next < end && self.packet_header(self.next).load(Acquire) as u8 != INVALID;
        // SAFETY: the host writes the header last, leaves the packet alone from then on, and vouches for its signals.
        is_written.then(|| unsafe { Packet::decode(*(self.slot(self.next) as *const _)) })
    }

    pub fn step(&mut self, device: &Device) -> Step {
        let Some(Packet { waits_for_earlier, command, completion }) = self.peek() else { return Step::Wait };
        if self.has_failed || waits_for_earlier && !self.running.is_empty() {
            return Step::Wait;
        } else if command.is_blocked() {
            return if matches!(command, Command::BarrierValue { .. }) { Step::Poll } else { Step::Wait };
        }
        let (index, started) = (self.next, monotonic_nanoseconds());
        self.next += 1;
        let work = match command {
            Command::Dispatch(packet) => self.prepare(device, index, &packet),
            Command::Unknown { header } => Err(Cause::of_packet(
                Status::INVALID_PACKET_FORMAT,
                format_args!("unknown packet {header:#x}"),
            )),
            _ => {
                self.retire(index);
                completion.inspect(|signal| signal.complete(started));
                return Step::Completed;
            }
        };
        self.running.insert(index);
        match work {
            Ok(work) => Step::Start(Job { work, packet: Some((self.handle(), index)), completion, started }),
            Err(cause) => {
                self.fail(device, cause);
                Step::Wait
            }
        }
    }

    /// A kernel's metadata may bound its blocks, but the hardware does not check that, and HIP 7 relies on it.
    fn prepare(&self, device: &Device, index: u64, packet: &KernelDispatch) -> Result<Work, Cause> {
        let &KernelDispatch { block, work_items, private_bytes, group_bytes, kernel_object, kernarg } =
            packet;
        let kernel = device.loader.kernel_at(kernel_object).ok_or_else(|| {
            Cause::of_packet(
                Status::INVALID_CODE_OBJECT,
                format_args!("no kernel is loaded at {kernel_object:#x}"),
            )
        })?;
        let launch = Launch {
            work_items,
            block,
            dynamic_lds: group_bytes.saturating_sub(kernel.info().lds_size),
            stack_limit: private_bytes,
            cooperative: self.is_cooperative,
            multi_grid: None,
            arguments: Vec::new(),
        };
        let (packet, queue, blocks) = (self.slot(index), self.handle(), launch.block_count());
        let raw = RawLaunch { packet, queue, kernarg, hostcall_waves: device.resident_waves() };
        Ok(Work::Kernel { dispatch: Box::new(Dispatch::raw(kernel, launch, raw)?), blocks })
    }

    /// Gives a packet's slot back to the host.
    pub fn retire(&mut self, index: u64) {
        self.running.remove(&index);
        self.packet_header(index).store(INVALID.into(), Relaxed);
        self.header().read_index.store(self.oldest_unfinished(), Release);
    }

    /// As on a GPU, the failed packet never completes, and no later one starts.
    pub fn fail(&mut self, device: &Device, cause: Cause) {
        self.has_failed = true;
        device.handlers.report(Failure {
            cause,
            agent: self.agent,
            queue: self.handle(),
            callback: self.callback,
        });
    }
}

exports! {
    fn hsa_queue_create(
        agent: u64, size: u32, kind: u32, callback: Option<QueueCallback>, data: UserData,
        _private_bytes: u32, _group_bytes: u32, handle: Out<u64>,
    ) {
        const KERNEL_DISPATCH: u32 = 1;
        static IDS: AtomicU64 = AtomicU64::new(0);
        let (device, is_cooperative) = (device()?, kind == COOPERATIVE);
        Status::INVALID_ARGUMENT.unless(size.is_power_of_two() && QUEUE_SIZES.contains(&size) && kind <= COOPERATIVE)?;
        let agent = Agent::of(agent)?;
        let is_offered = agent != Agent::Cpu && (device.has_cooperative_queues || !is_cooperative);
        Status::INVALID_QUEUE_CREATION.unless(is_offered)?;

        let pages = DevicePages::new(device, Agent::Cpu, (QUEUE_BYTES + size as usize * PACKET_BYTES) as u64)?;
        let doorbell = Owner::new(device, 0)?;
        // SAFETY: the pages are fresh, aligned, and longer than either.
        let header = unsafe {
            (pages.address() as *mut [u8; QUEUE_BYTES]).write(launch::queue());
            &mut *(pages.address() as *mut Header)
        };
        (header.kind, header.features, header.size) = (kind, KERNEL_DISPATCH, size);
        (header.ring, header.doorbell) = (pages.address() + QUEUE_BYTES as u64, doorbell.signal.handle());
        header.id = IDS.fetch_add(1, Relaxed);
        let queue = Queue {
            pages,
            _doorbell: doorbell,
            agent,
            size: size.into(),
            is_cooperative,
            callback: callback.map(|callback| (callback, data)),
            next: 0,
            running: BTreeSet::new(),
            has_failed: false,
        };
        (0..queue.size).for_each(|index| queue.packet_header(index).store(INVALID.into(), Relaxed));
        handle.set(queue.handle())?;
        device.scheduler.add_queue(queue);
        Ok(())
    }

    fn hsa_queue_destroy(handle: u64) {
        device()?.scheduler.remove_queue(handle).map(drop).ok_or(Status::INVALID_QUEUE)
    }

    /// Busy queues share the workers slice by slice, so an urgent one never waits for a long kernel anyway.
    fn hsa_amd_queue_set_priority(_queue: u64, priority: u32) {
        Status::INVALID_ARGUMENT.unless(priority <= 2)
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_add_write_index_screlease(queue: &Header, count: u64) -> u64 {
    queue.write_index.fetch_add(count, SeqCst)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_load_write_index_relaxed(queue: &Header) -> u64 {
    queue.write_index.load(Relaxed)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_load_read_index_relaxed(queue: &Header) -> u64 {
    hsa_queue_load_read_index_scacquire(queue)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_load_read_index_scacquire(queue: &Header) -> u64 {
    queue.read_index.load(Acquire)
}
