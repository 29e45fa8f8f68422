//! Clusters of blocks.

use crate::hip::argument::Pointer;

pub const REASON: &str = "no GPU that lazyhip reports has clusters of blocks";

hip_functions! { rt;
    Started {
        "6.5" hipOccupancyMaxActiveClusters(num_clusters: Pointer, f: Pointer, config: Pointer);
        "6.5" hipOccupancyMaxPotentialClusterSize(cluster_size: Pointer, f: Pointer, config: Pointer);
    }
}
