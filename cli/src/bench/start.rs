//! One life of the library in a new process: load, start, two launches, unload.

use std::time::Duration;

use anyhow::{Result, ensure};
use libloading::os::unix;

use super::Plan;
use super::kernels::Kernels;
use super::measurement::{Measurement, Unit, timed};
use super::workloads::Counter;
use crate::library::{Library, NULL_STREAM};

const STEPS: [(&str, &str); 5] = [
    ("load", "load the library"),
    ("start", "start, up to the first copy"),
    ("first_launch", "first launch, waited for"),
    ("second_launch", "second launch, waited for"),
    ("unload", "unload the library"),
];

pub type Times = [Duration; STEPS.len()];

pub fn measure(plan: Plan) -> Result<Times> {
    let path = Library::path()?;
    let (library, load) = Library::open_timed(&path)?;
    let kernels = Kernels::register(&library)?;
    let (counter, start) = timed(|| library.use_device(plan.device).and_then(|()| Counter::new(&kernels)))?;
    let launch = || timed(|| counter.launch(NULL_STREAM).and_then(|()| library.wait_for(NULL_STREAM)));
    let (((), first), ((), second)) = (launch()?, launch()?);
    counter.expect(2)?;
    drop(counter);
    drop(kernels);

    let ((), unload) = timed(|| library.close())?;
    // SAFETY: loads nothing.
    let is_loaded = unsafe { unix::Library::open(Some(&path), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.is_ok();
    ensure!(!is_loaded, "the library stays loaded after dlclose; is it preloaded in this process?");
    Ok([load, start, first, second, unload])
}

pub fn measurements(processes: &[Times]) -> Vec<Measurement> {
    let of_step = |(step, (name, title)): (usize, (&str, &str))| {
        let times = processes.iter().map(|times| times[step]).collect();
        Measurement::of(name, title, Unit::TimeEach(1), Ok(times))
    };
    STEPS.into_iter().enumerate().map(of_step).collect()
}
