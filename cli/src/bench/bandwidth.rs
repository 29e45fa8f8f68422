//! The embedded add and sum on device buffers, each timed from the call until its result is there.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::Plan;
use super::measurement::{Measurement, Unit};
use super::owners::Owned;
use crate::library::{Library, Place, call};

/// The arrays repeat one piece, so that the host needs no memory of their size. Its length is prime,
/// so a kernel that lands a power of two away from its place does not find the same values.
const PIECE: usize = 1_000_003;

pub fn measure(plan: Plan) -> Result<Vec<Measurement>> {
    let (library, bytes) = (Library::open()?, plan.elements * size_of::<f32>());
    Ok(vec![
        Measurement::take("add", "add", Unit::Bandwidth(3 * bytes), || add(&library, plan)),
        Measurement::take("sum", "grid-synchronised sum", Unit::Bandwidth(bytes), || sum(&library, plan)),
    ])
}

fn add(library: &Library, plan: Plan) -> Result<Vec<Duration>> {
    let buffer = |step| Buffer::filled(library, plan.elements, &multiples_of(step));
    let (a, b, out) = (buffer(1)?, buffer(2)?, buffer(0)?);
    // SAFETY: takes no pointer.
    let add = || unsafe { call!(library.lazyhip_add_on_device(a.at(0), b.at(0), out.at(0), plan.elements)) };
    let times = plan.time(add)?;

    let (expected, mut found) = (multiples_of(3), vec![0.0; PIECE]);
    for (first, len) in pieces(plan.elements) {
        // SAFETY: no piece is longer than the vector.
        unsafe { call!(library.lazyhip_buffer_read(out.at(first), found.as_mut_ptr(), 4 * len))? };
        ensure!(found[..len] == expected[..len], "wrong result: in the {len} elements from {first}");
    }
    Ok(times)
}

fn sum(library: &Library, plan: Plan) -> Result<Vec<Duration>> {
    let piece = multiples_of(1);
    let words = Buffer::filled(library, plan.elements, &piece)?;
    let sum_of = |len| piece[..len].iter().map(|value| u64::from(value.to_bits())).sum::<u64>();
    let expected = (plan.elements / PIECE) as u64 * sum_of(PIECE) + sum_of(plan.elements % PIECE);
    plan.time(|| {
        let mut total = 0;
        // SAFETY: the only pointer is to a local.
        unsafe { call!(library.lazyhip_sum_on_device(words.at(0), plan.elements, &mut total))? };
        ensure!(total == expected, "wrong result: {total}, not {expected}");
        Ok(())
    })
}

/// They are exact in a float.
fn multiples_of(step: usize) -> Vec<f32> {
    (1..=PIECE).map(|index| (index * step) as f32).collect()
}

/// The first element and the length of each.
fn pieces(elements: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..elements).step_by(PIECE).map(move |first| (first, PIECE.min(elements - first)))
}

struct Buffer<'a>(Owned<'a>);

impl<'a> Buffer<'a> {
    fn filled(library: &'a Library, elements: usize, piece: &[f32]) -> Result<Self> {
        // SAFETY: the pointer is writable, and the two functions are a pair.
        let buffer = Self(unsafe {
            library.own(library.lazyhip_buffer_destroy, |out| {
                call!(library.lazyhip_buffer_create(4 * elements, out))
            })?
        });
        for (first, len) in pieces(elements) {
            // SAFETY: the pointer and the length are a slice's.
            unsafe { call!(library.lazyhip_buffer_write(buffer.at(first), piece[..len].as_ptr(), 4 * len))? };
        }
        Ok(buffer)
    }

    fn at(&self, element: usize) -> Place {
        Place { buffer: self.0.handle, offset: 4 * element }
    }
}
