//! Threads that help one call, and have ended when it returns. Exit and unload therefore never find one running.

use std::cell::Cell;
use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::stack;
use super::thread::Thread;

thread_local! {
    static IS_IN_TEAM: Cell<bool> = const { Cell::new(false) };
}

struct Member;

impl Member {
    fn join() -> Option<Self> {
        (!IS_IN_TEAM.replace(true)).then(|| Self)
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        IS_IN_TEAM.set(false);
    }
}

/// Runs `own`, while up to `count` threads each run `help`. Their stacks suit a vendor's code.
///
/// There are none for a caller that is already one of a team, or that may hold the dynamic loader's lock, which
/// a helper could need.
pub fn beside<T>(name: &'static CStr, count: usize, help: &(dyn Fn() + Sync), own: impl FnOnce() -> T) -> T {
    let member = (count > 0 && !stack::is_called_by_loader()).then(Member::join).flatten();
    // SAFETY: dropping the threads joins them before the borrow ends, even in a panic.
    let help = unsafe { std::mem::transmute::<&(dyn Fn() + Sync), &'static (dyn Fn() + Sync)>(help) };
    let body = move || {
        let _member = Member::join();
        help();
    };
    let count = if member.is_some() { count } else { 0 };
    let _helpers: Vec<_> = (0..count).map_while(|_| Thread::spawn_for_host(name, body).ok()).collect();
    own()
}

/// Calls `work` for each item, in order of their starts, on up to `threads` threads that include the caller.
pub fn for_each<T: Sync>(name: &'static CStr, threads: usize, items: &[T], work: impl Fn(&T) + Sync) {
    let next = AtomicUsize::new(0);
    let drain = || std::iter::from_fn(|| items.get(next.fetch_add(1, Relaxed))).for_each(&work);
    beside(name, threads.min(items.len()).saturating_sub(1), &drain, drain);
}

#[test]
fn helpers_run_beside_the_caller_and_get_none_of_their_own() {
    let (meeting, calls) = (std::sync::Barrier::new(3), AtomicUsize::new(0));
    for_each(c"test", 8, &[1, 10, 100], |&item| {
        meeting.wait();
        beside(c"test", 2, &|| _ = calls.fetch_add(1000, Relaxed), || calls.fetch_add(item, Relaxed));
    });
    assert_eq!(calls.into_inner(), 111);
}
