//! User objects: resources of the program's that graphs keep alive.
//!
//! Whoever holds references to an object holds its [`Destructor`]. Only [`References::release`] runs one, so that it never runs
//! under a lock, nor at an unload, when its code may have gone.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use crate::error::{Result, Status};
use crate::handle::{Handle, new_handle};
use crate::lifecycle::reentry;
use crate::runtime::{HostFunction, Runtime};

pub struct Destructor(HostFunction);

/// The references of one holder: how many it has to each object.
#[derive(Clone, Default)]
pub struct References(BTreeMap<Handle, (Arc<Destructor>, u64)>);

impl References {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn add(&mut self, object: Handle, destructor: Arc<Destructor>, count: u64) {
        self.0.entry(object).or_insert((destructor, 0)).1 += count;
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(object, (destructor, count))| self.add(object, destructor, count));
    }

    fn count(&self, object: Handle) -> u64 {
        self.0.get(&object).map_or(0, |&(_, count)| count)
    }

    /// Takes that many, or none if it has fewer.
    fn take(&mut self, object: Handle, count: u64) -> Self {
        let mut taken = Self::default();
        if let Some((destructor, held)) = self.0.get_mut(&object).filter(|(_, held)| *held >= count) {
            taken.add(object, Arc::clone(destructor), count);
            *held -= count;
            if *held == 0 {
                self.0.remove(&object);
            }
        }
        taken
    }

    /// Destroys the objects that have no other holder.
    pub fn release(self) {
        for Destructor(function) in
            self.0.into_values().filter_map(|(destructor, _)| Arc::into_inner(destructor))
        {
            reentry::while_calling_out(|| (function.call)(Ok(())));
        }
    }
}

#[derive(Default)]
pub struct UserObjects {
    /// Those that have been destroyed are removed when their number has doubled.
    all: BTreeMap<Handle, Weak<Destructor>>,
    sweep_at: usize,
    of_program: References,
}

impl UserObjects {
    fn find(&self, object: Handle) -> Option<Arc<Destructor>> {
        self.all.get(&object)?.upgrade()
    }
}

/// AMD's runtime overlooks an object that has been destroyed, and a release of more references than there are.
fn check(object: Handle, count: u32) -> Result<u64> {
    Status::InvalidValue.unless(object != 0, "the user object is null")?;
    Status::InvalidValue.unless(count.cast_signed() > 0, "the count is not from 1 to INT_MAX")?;
    Ok(count.into())
}

impl Runtime {
    pub fn create_user_object(&self, destructor: HostFunction, count: u32) -> Result<Handle> {
        let handle = new_handle();
        let count = check(handle, count)?;
        self.note_host_function(destructor.described_as[0]);
        let (destructor, objects) = (Arc::new(Destructor(destructor)), &mut self.graphs.lock().user_objects);
        if objects.all.len() >= objects.sweep_at {
            objects.all.retain(|_, object| object.strong_count() > 0);
            objects.sweep_at = 2 * objects.all.len();
        }
        objects.all.insert(handle, Arc::downgrade(&destructor));
        objects.of_program.add(handle, destructor, count);
        Ok(handle)
    }

    pub fn retain_user_object(&self, object: Handle, count: u32) -> Result<()> {
        let (count, objects) = (check(object, count)?, &mut self.graphs.lock().user_objects);
        if let Some(destructor) = objects.find(object) {
            objects.of_program.add(object, destructor, count);
        }
        Ok(())
    }

    pub fn release_user_object(&self, object: Handle, count: u32) -> Result<()> {
        let taken = self.graphs.lock().user_objects.of_program.take(object, check(object, count)?);
        taken.release();
        Ok(())
    }

    /// Gives a graph new references or, if they are `moved`, the program's.
    pub fn retain_in_graph(&self, graph: Handle, object: Handle, count: u32, moved: bool) -> Result<()> {
        let (count, mut graphs) = (check(object, count)?, self.graphs.lock());
        let destructor = graphs.user_objects.find(object);
        let references = &mut graphs.graph_mut(graph)?.references;
        destructor.into_iter().for_each(|destructor| references.add(object, destructor, count));
        if moved {
            let of_program = &mut graphs.user_objects.of_program;
            of_program.take(object, count.min(of_program.count(object)));
        }
        Ok(())
    }

    pub fn release_in_graph(&self, graph: Handle, object: Handle, count: u32) -> Result<()> {
        let taken = self.graphs.lock().graph_mut(graph)?.references.take(object, check(object, count)?);
        taken.release();
        Ok(())
    }
}
