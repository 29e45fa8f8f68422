#!/bin/bash
# Times the kernels on the CPU with and without `lazyhip run --check`, and prints a table in Markdown: the time without,
# and the time with it as a multiple of that. It fails if a result differs, or if the checks find anything.
#   benches/cpu/checked.sh [FOLDER]    the folder holds lazyhip and liblazyhip.so; by default target/release
# Needs Debian's hipcc and libamdhip64-dev.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
built=$(realpath "${1:-$here/../../target/release}")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

flags=(--offload-arch=gfx1030 -O3 -std=c++17 -I "$here/../../tests/support/c")
hipcc "${flags[@]}" "$here/against_targets.hip" -o against_targets
hipcc "${flags[@]}" --genco -include "$here/../kernels/either_api.h" -include "$here/kernels.h" -x hip /dev/null -o unchecked
cp unchecked checked

export LAZYHIP_THREADS=${LAZYHIP_THREADS:-1}
for _ in 1 2; do
    "$built/lazyhip" run --backend cpu -- ./against_targets unchecked
    "$built/lazyhip" run --backend cpu --check -- ./against_targets checked
done >measured
awk -f "$here/targets.awk" measured
