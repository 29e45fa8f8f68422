#!/bin/bash
# Compiles kernels.hip into DIR (by default prebuilt/, which is checked in). Needs clang-19 and lld-19.
set -euo pipefail
out=$(realpath -m "${1:-$(dirname "$0")/prebuilt}")
cd "$(dirname "$0")"
mkdir -p "$out"

targets=(gfx906 gfx908 gfx90a gfx942 gfx1030 gfx1100 gfx1101 gfx1102 gfx1151 gfx1200 gfx1201)
# Without a compiler version or a path-derived unit id, the output depends on the source alone.
flags=(--cuda-device-only -O3 -std=c++17 -Wall -Werror -fno-ident -fuse-cuid=none)

for target in "${targets[@]}"; do
    # Version 4 is the one code object format that HIP 5, 6 and 7 all load.
    clang++-19 -x hip "${flags[@]}" -nogpuinc -nogpulib --offload-arch="$target" -mcode-object-version=4 \
        --no-gpu-bundle-output -Xoffload-linker --discard-all -c kernels.hip -o "$out/$target.co"
    llvm-objcopy-19 --remove-section=.comment "$out/$target.co"
    chmod -x "$out/$target.co"
done
# sm_60 is the first target with cooperative launches.
clang++-19 -x cuda "${flags[@]}" -nocudainc -nocudalib --cuda-gpu-arch=sm_60 --cuda-feature=+ptx63 \
    -Wno-unknown-cuda-version -S kernels.hip -o "$out/sm_60.ptx"
