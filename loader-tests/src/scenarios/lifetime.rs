//! Calls before `main`, inside the dynamic loader, and during exit.

use std::mem;
use std::sync::{Arc, Barrier, OnceLock};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use libloading::os::unix::RTLD_NOW;
use parking_lot::Mutex;

use super::{Scenario, runtimes, scenario};
use crate::api;
use crate::fakes::Fake;
use crate::fault::{CONSTRUCTOR, EXIT, RACE};
use crate::hook::{self, Moment};
use crate::inside::{self, LEFT_TO_EXIT, conclude, require};
use crate::plugin::{Opened, Plugin, open_library};
use crate::process;

pub const ALL: &[Scenario] = &[
    scenario("constructor", "a constructor can open it, and a destructor close it", constructor)
        .finds(CONSTRUCTOR),
    scenario("constructor-race", "a constructor's first call can race another thread's", constructor_race)
        .finds(CONSTRUCTOR)
        .moot_with(RACE),
    Scenario {
        // A start that is stuck gives way after 20 s whoever waits, and that must not pass for the cure.
        limit: Duration::from_secs(15),
        ..scenario(
            "constructor-in-start",
            "even while that thread's runtime waits in dlopen",
            constructor_in_start,
        )
        .finds(CONSTRUCTOR)
        .for_lazyhip()
    },
    Scenario {
        before_main: true,
        ..scenario("before-main", "a first call before main works, and unloads", before_main)
            .finds(CONSTRUCTOR)
    },
    Scenario {
        before_main: true,
        ..scenario(
            "before-main-then-exit",
            "after such a call, exit tears nothing down",
            before_main_then_exit,
        )
        .finds(EXIT)
    },
    scenario("atexit-first-call", "an atexit handler can make the first call", atexit_first_call).finds(EXIT),
    scenario("atexit-call", "an atexit handler can make a later call", atexit_call).finds(EXIT),
    scenario("atexit-close", "an atexit handler can unload it", |it| atexit_close(it, it.start()?))
        .finds(EXIT),
    scenario("atexit-close-late", "even after a GPU's runtime has shut down", |it| {
        atexit_close(it, it.open()?)
    })
    .finds(EXIT),
    scenario(
        "static-destructor",
        "destructors can call at exit, before its own and after",
        static_destructor,
    )
    .finds(EXIT),
    Scenario {
        runs: 5,
        ..scenario("exit-under-load", "the process can exit while other threads call", exit_under_load)
            .finds(EXIT)
    },
];

static OPENED_BEFORE_MAIN: Mutex<Option<Opened>> = Mutex::new(None);

pub fn begin_before_main() {
    if let Some((_, plugin)) = inside::asked() {
        *OPENED_BEFORE_MAIN.lock() = Some(require(plugin.start().context("before main")));
    }
}

fn opened_before_main() -> Result<Opened> {
    let opened = OPENED_BEFORE_MAIN.lock().take().context("the preloaded constructor did not run")?;
    opened.call()?;
    opened.expect_starts(1)?;
    Ok(opened)
}

fn before_main(_: &Plugin) -> Result<String> {
    opened_before_main()?.unload()?;
    Ok("started by a constructor before main, and unloaded by main".into())
}

fn before_main_then_exit(_: &Plugin) -> Result<String> {
    keep_calling(opened_before_main()?)?;
    Ok("started before main, and still being called at exit".into())
}

fn constructor(plugin: &'static Plugin) -> Result<String> {
    let library = hook::open("owner", || {
        let opened = plugin.start()?;
        hook::at(Moment::Destructor, move || opened.call().and_then(|()| opened.close()));
        Ok(())
    })?;
    ensure!(plugin.is_mapped()?, "the constructor did not run");
    library.close()?;
    plugin.expect_gone()?;
    Ok("started inside one dlopen, and unloaded inside one dlclose".into())
}

/// A thread makes the first call when `go` lets it. It runs already, since starting one can need the loader's lock.
fn rival(opened: &Arc<Opened>, go: &Arc<Barrier>) -> thread::JoinHandle<()> {
    let (opened, rivals_go) = (Arc::clone(opened), Arc::clone(go));
    let rival = thread::spawn(move || {
        rivals_go.wait();
        rivals_go.wait();
        require(opened.call().context("the other thread"));
    });
    go.wait();
    rival
}

fn unload(opened: Arc<Opened>) -> Result<()> {
    Arc::into_inner(opened).context("the constructor did not run")?.unload()
}

fn constructor_race(plugin: &Plugin) -> Result<String> {
    let (opened, go) = (Arc::new(plugin.open()?), Arc::new(Barrier::new(2)));
    let rival = rival(&opened, &go);
    let shared = Arc::clone(&opened);
    hook::open("racer", move || {
        go.wait();
        // Time for the rival to get as far as its own dlopen, which must wait for this constructor.
        process::settle(|| {
            let state = shared.api().map(api::Api::counters).transpose()?.map(|counters| counters.state);
            (state != Some(api::STATE_DORMANT)).then_some(()).context("the other thread never began to start")
        })?;
        thread::sleep(Duration::from_millis(20));
        shared.call()
    })?;
    _ = rival.join();
    // A constructor cannot wait for the other thread, so both may load a module. Only one start may stand.
    if let Some(api) = opened.api() {
        ensure!(api.counters()?.starts == 1, "both starts were kept");
    }
    unload(opened)?;
    Ok("neither waited for the other for ever, and both got the right answer".into())
}

fn constructor_in_start(plugin: &Plugin) -> Result<String> {
    let (opened, go) = (Arc::new(plugin.open()?), Arc::new(Barrier::new(2)));
    let runtime = runtimes::choose_fake(&Fake::hip(6))?;
    let rival = rival(&opened, &go);
    let in_start = Arc::clone(&go);
    runtime.call_at_start(hook::reach_runtime_start);
    hook::at(Moment::RuntimeStart, move || {
        in_start.wait();
        in_start.wait();
        open_library("libm.so.6", RTLD_NOW).map(drop)
    });
    go.wait();
    go.wait();
    let shared = Arc::clone(&opened);
    hook::open("racer", move || {
        go.wait();
        shared.call()
    })?;
    _ = rival.join();
    opened.expect_starts(1)?;
    unload(opened)?;
    runtimes::expect_released(&runtime)?;
    Ok("the constructor overtook a start that was stuck behind it".into())
}

fn atexit_first_call(plugin: &'static Plugin) -> Result<String> {
    hook::at_exit(|| {
        plugin.start()?.expect_starts(1)?;
        conclude(Ok("opened and started during exit".into()));
        Ok(())
    })?;
    Ok(LEFT_TO_EXIT)
}

fn conclude_by_calling(opened: &Opened) -> Result<()> {
    conclude(Ok(opened.call_during_exit()?.into()));
    Ok(())
}

fn atexit_call(plugin: &Plugin) -> Result<String> {
    // Registered before the start, the handler runs after any that the start registers.
    let (opened, for_handler) = (plugin.open()?, plugin.open()?);
    hook::at_exit(move || conclude_by_calling(&for_handler))?;
    opened.call()?;
    Ok(LEFT_TO_EXIT)
}

/// Handlers run in reverse, so one that is registered before the start follows a vendor runtime's own.
fn atexit_close(plugin: &Plugin, for_handler: Opened) -> Result<String> {
    hook::at_exit(move || {
        for_handler.unload()?;
        conclude(Ok("it was unloaded during exit".into()));
        Ok(())
    })?;
    plugin.start()?.close()?;
    Ok(LEFT_TO_EXIT)
}

fn static_destructor(plugin: &Plugin) -> Result<String> {
    // With a library on either side of the plugin, one's destructor runs after the plugin's, whatever the order.
    mem::forget(hook::open("before", || Ok(()))?);
    static OPENED: OnceLock<Opened> = OnceLock::new();
    let started = plugin.start()?;
    let opened = OPENED.get_or_init(|| started);
    mem::forget(hook::open("after", || Ok(()))?);
    for moment in [Moment::StaticDestructor, Moment::StaticDestructor, Moment::Destructor] {
        hook::at(moment, || opened.call_during_exit().map(drop));
    }
    hook::at(Moment::Destructor, || conclude_by_calling(opened));
    Ok(LEFT_TO_EXIT)
}

/// Returns once several threads are calling, which they do until the process ends.
fn keep_calling(opened: Opened) -> Result<()> {
    // Whether another plugin is thread-safe is not the question here.
    let threads = if opened.api().is_some() { 4 } else { 1 };
    let shared: &(Opened, Barrier) = Box::leak(Box::new((opened, Barrier::new(threads + 1))));
    let (opened, under_way) = shared;
    for _ in 0..threads {
        thread::spawn(|| {
            require(opened.call());
            under_way.wait();
            loop {
                require(opened.call_during_exit());
            }
        });
    }
    under_way.wait();
    // The last of all handlers gives the threads time to trip over whatever the plugin's destructor has done.
    hook::after_destructors(|| {
        thread::sleep(Duration::from_millis(20));
        opened.expect_starts(1).context("after its destructor")
    })
}

fn exit_under_load(plugin: &Plugin) -> Result<String> {
    keep_calling(plugin.open()?)?;
    Ok("no crash or hang while calls went on through exit".into())
}
