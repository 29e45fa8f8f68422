//! Damaged images give an error or a usable result, and never a panic.

use lazyhip_rdna::bundle::{self, Bundle};
use lazyhip_rdna::code_object::{CodeObject, demangle};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::samples::*;

/// Runs `check` on copies of `image` with a few runs of bytes overwritten. It says whether a copy was accepted.
pub fn with_damage(image: &[u8], cases: u32, check: impl Fn(Vec<u8>) -> bool) {
    let byte = prop_oneof![Just(0), Just(0xff), any::<u8>()];
    // Headers and tables lie at the two ends, so most of the damage goes there.
    let edge = image.len().min(256);
    let at = prop_oneof![0..edge, image.len() - image.len().min(1024)..image.len(), 0..image.len()];
    let damage = prop::collection::vec((at, prop::collection::vec(byte, 1..5)), 1..4);
    let config =
        Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let refused = std::cell::Cell::new(0);
    let outcome = TestRunner::new(config).run(
        &(damage, prop::option::weighted(0.1, any::<Index>())),
        |(damage, cut)| {
            let mut copy = image.to_vec();
            for (at, bytes) in damage {
                copy[at..].iter_mut().zip(bytes).for_each(|(old, new)| *old = new);
            }
            copy.truncate(cut.map_or(usize::MAX, |cut| cut.index(image.len())));
            if let Ok((_, size)) = bundle::measure(|n| copy.get(..n)) {
                prop_assert!(size <= copy.len());
            }
            refused.set(refused.get() + u32::from(!check(copy)));
            Ok(())
        },
    );
    outcome.unwrap();
    assert!(refused.get() > 0, "no damage was noticed");
}

/// Uses everything that an accepted code object promises.
pub fn use_code_object(bytes: Vec<u8>) -> bool {
    let Ok(object) = CodeObject::parse(bytes) else { return false };
    if object.image_size() < 1 << 24 {
        let mut image = vec![0; object.image_size()];
        object.load(&mut image, u64::MAX << 12);
        assert!(
            object
                .symbols()
                .iter()
                .all(|symbol| symbol.size == 0 || symbol.range().end <= image.len() as u64)
        );
    }
    for kernel in object.kernels() {
        assert!(!object.code_from(kernel.entry).unwrap().is_empty());
        assert!(kernel.info.explicit_size() <= kernel.info.kernarg_size as usize);
        demangle(&kernel.info.name);
    }
    true
}

fn use_bundle(bytes: Vec<u8>) -> bool {
    let Ok(bundle) = Bundle::parse(&bytes) else { return false };
    assert!(bundle.stored_size() <= bytes.len());
    bundle.gfx103x_code().is_some_and(|entry| use_code_object(entry.bytes.to_vec()))
}

#[test]
fn code_objects() {
    with_damage(&prebuilt("gfx1030.co"), 10_000, use_code_object);
}

#[test]
fn plain_bundles() {
    with_damage(&typical(), 2000, use_bundle);
}

#[test]
fn compressed_bundles() {
    let bundle = plain(&[(GFX1030, &prebuilt("gfx1030.co"))]);
    for (version, method) in every_compression() {
        with_damage(&compressed(version, method, &bundle), 500, use_bundle);
    }
}
