//! What a target's machine code shows of the order that its source asked for.

use lazyhip_isa::{Generation, Isa};

#[derive(Clone, Copy, Debug)]
pub struct MemoryModel {
    /// The waves of a workgroup share one cache, and see each other's accesses in order. A fence for the workgroup
    /// then leaves no trace. That is so on gfx9, and on RDNA in CU mode.
    pub shares_cache: bool,
    /// See [`Isa::marks_atomics`].
    pub marks_atomics: bool,
    /// One counter serves loads and stores, so most waits for stores are only meant for loads.
    pub counts_loads_with_stores: bool,
    /// A release to the host writes the cache back, so a mere wait for stores is for the device at most.
    pub waits_only_for_device: bool,
}

impl MemoryModel {
    pub fn of(isa: Isa) -> Self {
        Self {
            shares_cache: isa.features.cu_mode,
            marks_atomics: isa.marks_atomics(),
            counts_loads_with_stores: isa.generation.is_gfx9(),
            waits_only_for_device: isa.generation == Generation::Gfx90a,
        }
    }
}
