# shellcheck shell=bash disable=SC2154
# The embedded kernels and the runtime's calls, against CUB and CUDA's runtime.

build() {
    local hipcc=(hipcc --offload-arch=gfx1030 -O3 -std=c++17 -I tests/support/c -s)
    "${hipcc[@]}" benches/gpu/calls.hip -shared -fPIC -o "$1/calls-hip.so"
    "${hipcc[@]}" benches/gpu/first/hip.hip -o "$1/first-hip"
}

run() {
    build_peer "$sources/gpu/embedded.cu" -llazyhip -o embedded &
    build_peer "$sources/gpu/runtime.cpp" -lcuda -o runtime &
    build_peer -x cu "$sources/gpu/calls.hip" -shared -Xcompiler -fPIC -o calls-cuda.so &
    build_peer -x cu "$sources/gpu/first/kernel.h" -cubin -o first.cubin &
    build_peer "$sources/gpu/first/driver.cpp" -cudart none -lcuda -o first-driver &
    build_peer "$sources/gpu/first/plugin.cpp" -cudart none -llazyhip -o first-plugin &
    wait
    printf "| What | Peer | Peer's figure | lazyhip | Speed-up |\n|---|---|--:|--:|--:|\n"
    attempt embedded timeout "$LIMIT_SECONDS" ./embedded
    attempt runtime timeout "$LIMIT_SECONDS" ./runtime
}
