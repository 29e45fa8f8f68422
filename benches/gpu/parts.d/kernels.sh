# shellcheck shell=bash disable=SC2154
# The twelve kernels as clang 22 builds them for each target, against nvcc's build of the same source.
targets=(gfx1030 gfx1100 gfx1201 gfx90a gfx942)

build() {
    clang++-22 -x hip "${targets[@]/#/--offload-arch=}" -O3 -std=c++17 -I tests/support/c -s \
        --rocm-path="$ci_tools/hip-7" -isystem "$ci_tools/hip-7/include" --hip-version=7.1.0 \
        --rocm-device-lib-path="$ci_tools/rocm-6.3/lib/amdgcn/bitcode" benches/kernels/measure.hip \
        -no-hip-rt -L "$ci_tools/rocm-6.3/lib" -lamdhip64 -Wl,--allow-shlib-undefined -o "$1/kernels-hip"
}

run() {
    local target
    for target in "${targets[@]}"; do
        measure "kernels $target" env LAZYHIP_ARCH="$target" ./kernels-hip >"$target"
    done
    { build_peer -x cu "$sources/kernels/measure.hip" -o kernels-cuda && attempt "kernels nvcc" ./kernels-cuda; } >nvcc
    wait
    awk -f "$sources/gpu/kernels.awk" nvcc "${targets[@]}"
}
