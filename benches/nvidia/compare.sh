#!/bin/bash
# Compares hipcc's build of bench.hip, translated by lazyhip, with nvcc's. Needs nvcc and an NVIDIA GPU.
#   hipcc --offload-arch=gfx1030 -O3 -std=c++17 benches/nvidia/bench.hip -o bench    (on any machine)
#   benches/nvidia/compare.sh lazyhip run --backend nvidia -- ./bench
set -euo pipefail
: "${1:?usage: compare.sh COMMAND THAT RUNS THE HIP BUILD}"
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

nvcc -x cu -O3 -std=c++17 -arch=native "$(dirname "$0")/bench.hip" -o "$work/native"
"$work/native" >"$work/nvcc"
"$@" >"$work/lazyhip"

nvidia-smi --query-gpu=name,driver_version --format=csv,noheader
paste -d ' ' "$work/nvcc" "$work/lazyhip" | awk '
  BEGIN { print "| Kernel | Bound by | nvcc, us | lazyhip, us | Ratio |\n|---|---|--:|--:|--:|" }
  { printf "| %s | %s | %.1f | %.1f | %.2f |\n", $1, $2, $3, $6, $6 / $3; logs += log($6 / $3) }
  END { printf "| geometric mean | | | | %.2f |\n", exp(logs / NR) }'
