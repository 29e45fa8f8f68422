//! What a launch costs once everything is warm.

use std::time::Duration;

use anyhow::Result;

use super::Plan;
use super::kernels::{Kernels, Order};
use super::measurement::{Measurement, Unit};
use super::owners::Owned;
use super::workloads::{BATCH, Counter, NarrowSums};
use crate::library::{Handle, Library, NULL_STREAM, call};

pub fn measure(plan: Plan) -> Result<Vec<Measurement>> {
    let library = Library::open()?;
    let kernels = Kernels::register(&library)?;
    library.use_device(plan.device)?;
    let created = library.stream()?;
    let launches = |stream| Launches { kernels: &kernels, plan, stream };
    let (null, created) = (launches(NULL_STREAM), launches(created.handle));
    let take = |name, title, run: &dyn Fn() -> _| Measurement::take(name, title, Unit::TimeEach(BATCH), run);
    Ok(vec![
        take("waited_null_stream", "waited launch, null stream", &|| null.waited()),
        take("waited_created_stream", "waited launch, created stream", &|| created.waited()),
        take("queued_null_stream", "queued launch, null stream", &|| null.queued()),
        take("queued_created_stream", "queued launch, created stream", &|| created.queued()),
        take("graph_replay", "graph replay, per kernel", &|| created.replayed()),
        take("in_order", "one-wave sums, in order", &|| created.sums(false)),
        take("any_order", "one-wave sums, in any order", &|| created.sums(true)),
    ])
}

struct Launches<'a> {
    kernels: &'a Kernels<'a>,
    plan: Plan,
    stream: Handle,
}

impl Launches<'_> {
    fn wait(&self) -> Result<()> {
        self.kernels.library.wait_for(self.stream)
    }

    fn waited(&self) -> Result<Vec<Duration>> {
        let counter = Counter::new(self.kernels)?;
        let one = |_| counter.launch(self.stream).and_then(|()| self.wait());
        self.counted(&counter, || (0..BATCH).try_for_each(one))
    }

    fn queued(&self) -> Result<Vec<Duration>> {
        let counter = Counter::new(self.kernels)?;
        self.counted(&counter, || self.queue_batch(&counter).and_then(|()| self.wait()))
    }

    fn replayed(&self) -> Result<Vec<Duration>> {
        let (library, counter) = (self.kernels.library, Counter::new(self.kernels)?);
        let graph = self.capture_batch(&counter)?;
        // SAFETY: the graph and the stream are held.
        let replay = || unsafe { call!(library.hipGraphLaunch(graph.handle, self.stream)) };
        self.counted(&counter, || replay().and_then(|()| self.wait()))
    }

    fn sums(&self, any_order: bool) -> Result<Vec<Duration>> {
        let (sums, order) = (NarrowSums::new(self.kernels)?, Order::Extended { any_order });
        let times = self.plan.time(|| sums.launch_all(self.stream, order).and_then(|()| self.wait()))?;
        sums.expect_totals().map(|()| times)
    }

    fn counted(&self, counter: &Counter, batch: impl Fn() -> Result<()>) -> Result<Vec<Duration>> {
        let mut batches = 0;
        let times = self.plan.time(|| batch().map(|()| batches += 1))?;
        counter.expect(batches * BATCH).map(|()| times)
    }

    fn queue_batch(&self, counter: &Counter) -> Result<()> {
        (0..BATCH).try_for_each(|_| counter.launch(self.stream))
    }

    /// Gives an executable graph.
    fn capture_batch(&self, counter: &Counter) -> Result<Owned<'_>> {
        let (library, stream) = (self.kernels.library, self.stream);
        // SAFETY: the stream is held, the pointers are writable, and each handle is paired with its own release.
        unsafe {
            call!(library.hipStreamBeginCapture(stream, 0))?;
            let queued = self.queue_batch(counter);
            let graph =
                library.own(library.hipGraphDestroy, |out| call!(library.hipStreamEndCapture(stream, out)));
            let graph = queued.and(graph)?;
            let instantiate = |out| call!(library.hipGraphInstantiate(out, graph.handle, 0, 0, 0));
            library.own(library.hipGraphExecDestroy, instantiate)
        }
    }
}
