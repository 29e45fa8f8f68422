#!/bin/bash
# Real HIP toolchains and runtimes, which the tests compare lazyhip with and build its clients with.
# Needs apt-get, micromamba and python3 with pip. Under the tools folder it leaves:
#   rocm-6.3/       the HIP 6.3 runtime in lib/, and device libraries in lib/amdgcn/bitcode/
#   hip-7/include/  the HIP 7.1 headers
#   cuda/bin/       ptxas
#   python/         rocm-bindings-hip, for PYTHONPATH
set -euo pipefail
tools=${LAZYHIP_TOOLS:-$HOME/.cache/lazyhip-tools}
mkdir -p "$tools"

debian=(hipcc libamdhip64-dev clang-19 clang-tools-19 lld-19 llvm-19 make)
if ! dpkg -s "${debian[@]}" >/dev/null 2>&1; then
    as_root=()
    [[ $EUID == 0 ]] || as_root=(sudo)
    "${as_root[@]}" apt-get update -q
    "${as_root[@]}" apt-get install -qy --no-install-recommends "${debian[@]}"
fi

# provide FOLDER COMMAND...: runs the command unless it has already filled the folder.
provide() {
    local folder=$tools/$1
    shift
    [[ -e $folder/.complete ]] && return
    rm -rf "$folder"
    "$@" "$folder"
    touch "$folder/.complete"
}

# Triton's wheel is the one package that carries the HIP 7 headers.
hip_7_headers() {
    local download
    download=$(mktemp -d)
    python3 -m pip download -q --no-deps -d "$download" triton==3.9.0
    python3 -m zipfile -e "$download"/triton-*.whl "$download"
    mkdir -p "$1/include"
    mv "$download/triton/backends/amd/include/hip" "$1/include/"
    rm -rf "$download"
}

provide rocm-6.3 micromamba create -qy -c conda-forge hip-runtime-amd=6.3.3 rocm-device-libs=6.4.3 -p
provide cuda micromamba create -qy -c conda-forge cuda-nvcc-tools=12 -p
provide hip-7 hip_7_headers
provide python python3 -m pip install -q rocm-bindings-hip==10.0.0.0.1.2 --target
