# shellcheck shell=bash disable=SC2154
# The first launch of a very large kernel, against another build of lazyhip. PEER_LIBRARY names that, for the build.

build() {
    hipcc --offload-arch=gfx1030 -O3 -std=c++17 -I tests/support/c -s benches/gpu/first/large.hip -o "$1/large"
    install -s "${PEER_LIBRARY:?must name the liblazyhip.so to compare with}" "$1/peer.so"
}

# launch NAME LIBRARY: each has a cache of its own, and the driver's is off.
launch() {
    mkdir -p "$1"
    ln -sf "$2" "$1/libamdhip64.so.5"
    attempt "first $1" env LD_LIBRARY_PATH="$PWD/$1:$LD_LIBRARY_PATH" XDG_CACHE_HOME="$PWD/$1" CUDA_CACHE_DISABLE=1 \
        timeout "$((3 * LIMIT_SECONDS))" ./large
}

run() {
    local cache own peer
    printf "| Cache | Peer, s | lazyhip, s | Speed-up |\n|---|--:|--:|--:|\n"
    for cache in empty filled; do
        own=$(launch own "$folder/liblazyhip.so") && peer=$(launch peer "$PWD/peer.so") &&
            attempt "first: the results' bits" test "${own#* }" = "${peer#* }" &&
            awk -v cache="$cache" -v own="${own% *}" -v peer="${peer% *}" \
                'BEGIN { printf "| %s | %.2f | %.2f | %.1f |\n", cache, peer, own, peer / own }'
    done
}
