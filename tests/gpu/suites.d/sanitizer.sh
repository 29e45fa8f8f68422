# shellcheck shell=bash
# The planted bugs under `lazyhip run --check`, which runs on the CPU, and under compute-sanitizer as nvcc builds them.
# A test passes if lazyhip's verdict is right. The other is only shown.

pack() {
    cp -r tests/amdgpu/executor/check/{planted,planted.h,run_planted.hip} benches/kernels/either_api.h tests/support/c/check.h "$1"
    hipcc --offload-arch=gfx1030 -O3 -std=c++17 -w -s "$1/run_planted.hip" -o "$1/run_planted"
}

# verdict COMMAND...: both checkers exit with 3 for a finding.
verdict() {
    timeout -k 1 15 "$@" &>/dev/null
    case $? in
    0) echo clean ;;
    3) echo found ;;
    124 | 137) echo hung ;;
    *) echo failed ;;
    esac
}

# compare KIND KERNEL
compare() {
    local -A tools=([bounds]=memcheck [unwritten]=initcheck [shared_race]=racecheck [race]=racecheck [barrier]=synccheck)
    local ours theirs=absent expected=found outcome=FAILED tool=${tools[$1]:-}
    ours=$(LAZYHIP_THREADS=2 verdict "$PACK/lazyhip" run --backend cpu --check -- ./run_planted "$2")
    [[ -z $tool || ! -x $for_cuda ]] || theirs=$(verdict compute-sanitizer --tool "$tool" --error-exitcode 3 "$for_cuda" "$2")
    [[ $2 == *_bug ]] || expected=clean
    [[ $ours != "$expected" ]] || outcome=ok
    printf '%s %-52s lazyhip: %-6s %s: %s\n' $outcome "sanitizer:$2" "$ours" "${tool:-compute-sanitizer}" "$theirs"
}

run() {
    local out
    out=$(mktemp -d)
    export for_cuda=$out/planted PATH=$PATH:/usr/local/cuda/bin
    export -f verdict compare
    if command -v nvcc >/dev/null && command -v compute-sanitizer >/dev/null; then
        check sanitizer:nvcc nvcc -x cu -O3 -std=c++17 -arch=native -lineinfo -w run_planted.hip -o "$for_cuda"
    else
        echo "skipped sanitizer:nvcc (no nvcc, or no compute-sanitizer)"
    fi
    "$PACK/lazyhip" run --backend cpu -- ./run_planted | xargs -L 1 -P "$(nproc)" bash -c 'compare "$@"' - | sort -k 2
    rm -r "$out"
}
