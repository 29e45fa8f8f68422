//! A launch, prepared for CUDA. Programs repeat launches with the same dimensions, so a plan can be reused
//! with new arguments.

use std::sync::Arc;

use lazyhip_ptx::{self as ptx, Geometry};

use super::variant::Variant;
use crate::backend::nvidia::enqueue::Call;
use crate::device::Launch;

pub struct Plan {
    pub variant: Arc<Variant>,
    geometry: Geometry,
    parameters: Vec<u8>,
    key: PlanKey,
}

/// Everything about a launch except the values of its arguments.
#[derive(PartialEq, Eq)]
struct PlanKey {
    work_items: [u32; 3],
    block: [u32; 3],
    dynamic_shared_bytes: u32,
    stack_limit: u32,
    cooperative: bool,
    argument_bytes: usize,
}

impl PlanKey {
    fn of(launch: &Launch) -> Self {
        let &Launch { work_items, block, dynamic_shared_bytes, stack_limit, cooperative, .. } = launch;
        Self {
            work_items,
            block,
            dynamic_shared_bytes,
            stack_limit,
            cooperative,
            argument_bytes: launch.arguments.len(),
        }
    }
}

impl Plan {
    /// The parameters begin with the launch's arguments.
    pub fn new(launch: &Launch, variant: Arc<Variant>, geometry: Geometry, parameters: Vec<u8>) -> Self {
        Self { variant, geometry, parameters, key: PlanKey::of(launch) }
    }

    /// Takes the arguments of another launch of the same kernel. Returns whether the plan is valid for that
    /// launch.
    pub fn reuse_for(&mut self, launch: &Launch) -> bool {
        if PlanKey::of(launch) != self.key {
            return false;
        }
        self.parameters[..launch.arguments.len()].copy_from_slice(&launch.arguments);
        self.variant.has_alignment_of(&self.parameters)
    }

    pub fn stack_limit(&self) -> u32 {
        self.key.stack_limit
    }

    pub fn call(&self, static_shared_bytes: u32) -> Call<'_> {
        let shared_bytes = static_shared_bytes.saturating_add(self.key.dynamic_shared_bytes);
        Call {
            kernel: &*self.variant.compiled,
            grid: self.geometry.grid,
            block: self.geometry.block,
            shared_bytes: ptx::shared_allocation(shared_bytes, self.variant.options.zero_cell),
            cooperative: self.key.cooperative,
            arguments: &self.parameters,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::{Kernel, KernelTraits};
    use crate::error::Result;

    struct Unloaded(KernelTraits);

    impl Kernel for Unloaded {
        fn traits(&self) -> &KernelTraits {
            &self.0
        }

        fn resident_blocks(&self, _: u32, _: u32) -> Result<u32> {
            unreachable!("a plan asks the driver nothing")
        }
    }

    #[test]
    fn a_plan_takes_only_launches_of_its_dimensions_and_alignment() {
        let kernel: Arc<dyn Kernel> = Arc::new(Unloaded(KernelTraits::default()));
        let launch = |pointer: u8| Launch {
            kernel: Arc::clone(&kernel),
            work_items: [64, 1, 1],
            block: [32, 1, 1],
            dynamic_shared_bytes: 0,
            stack_limit: 0,
            cooperative: false,
            multi_grid: None,
            arguments: vec![pointer, 1],
        };
        let (options, compiled) = (ptx::Options::default(), Arc::clone(&kernel));
        let variant = Arc::new(Variant {
            options,
            is_unbounded: true,
            compiled,
            ptx_bytes: 0,
            pointers: vec![0],
            may_spin: false,
            has_dynamic_stack: true,
        });
        let geometry = Geometry::of(&launch(16).into(), lazyhip_isa::WaveSize::Wave32).unwrap();
        let mut plan = Plan::new(&launch(16), variant, geometry, vec![16, 1, 7]);
        for other in [
            launch(20),
            Launch { work_items: [96, 1, 1], ..launch(16) },
            Launch { block: [64, 1, 1], ..launch(16) },
            Launch { dynamic_shared_bytes: 4, ..launch(16) },
            Launch { stack_limit: 1 << 15, ..launch(16) },
            Launch { cooperative: true, ..launch(16) },
        ] {
            assert!(!plan.reuse_for(&other));
        }
        assert!(plan.reuse_for(&launch(48)));
        assert_eq!(plan.call(0).arguments, [48, 1, 7]);
    }
}
