# shellcheck shell=bash disable=SC2154
# The two ways to run a wave of 64 lanes on warps, both written by hand in CUDA.

build() { :; }

run() { build_peer "$sources/gpu/wave64.cu" -o wave64 && attempt wave64 timeout "$LIMIT_SECONDS" ./wave64; }
