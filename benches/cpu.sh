#!/bin/bash
# Every comparison that needs no GPU, as Markdown for docs/performance.md. See README.md for the packages.
#   benches/cpu.sh [FOLDER of lazyhip and liblazyhip.so; without one, they are built]
set -euo pipefail
here=$(realpath "$(dirname "$0")")
(($#)) || cargo build --release --manifest-path "$here/../Cargo.toml" --workspace
built=${1:-${CARGO_TARGET_DIR:-$here/../target}/release}

printf '## Loading and calling\n\n'
"$here/host/compare.sh" "$built"
printf '\n## On the CPU\n\n'
"$here/cpu/compare.sh" "$built"
printf '\n### Other targets\n'
"$here/cpu/targets.sh" "$built"
printf '\n### With checks\n'
"$here/cpu/checked.sh" "$built"
