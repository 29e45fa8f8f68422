# shellcheck shell=bash disable=SC2154
# The first launch of a very large kernel, against another build of lazyhip. PEER_LIBRARY names that, for the build.

build() {
    hipcc --offload-arch=gfx1030 -O3 -std=c++17 -I tests/support/c -s benches/gpu/first/large.hip -o "$1/large"
    install -s "${PEER_LIBRARY:?must name the liblazyhip.so to compare with}" "$1/peer.so"
}

# launch NAME LIBRARY THREADS: each name has a cache of its own, and the driver's is off.
launch() {
    mkdir -p "$1"
    ln -sf "$2" "$1/libamdhip64.so.5"
    attempt "first $1" env LD_LIBRARY_PATH="$PWD/$1:$LD_LIBRARY_PATH" XDG_CACHE_HOME="$PWD/$1" CUDA_CACHE_DISABLE=1 \
        timeout "$((3 * LIMIT_SECONDS))" ./large "$3"
}

# A block of 1,024 threads, which Kokkos prefers, cannot have all the registers that ptxas would take.
run() {
    local threads cache own peer
    printf "| Block | Cache | Peer, s | lazyhip, s | Speed-up |\n|--:|---|--:|--:|--:|\n"
    for threads in 256 1024; do
        for cache in empty filled; do
            own=$(launch "own-$threads" "$folder/liblazyhip.so" $threads) &&
                peer=$(launch "peer-$threads" "$PWD/peer.so" $threads) &&
                attempt "first: the results' bits" test "${own#* }" = "${peer#* }" &&
                echo "$threads $cache ${peer% *} ${own% *}" |
                awk '{ printf "| %d | %s | %.2f | %.2f | %.1f |\n", $1, $2, $3, $4, $3 / $4 }'
        done
    done
}
