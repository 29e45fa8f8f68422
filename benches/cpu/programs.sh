#!/bin/bash
# Measures real programs on the CPU device beside the host's own libraries, and prints a table in Markdown.
#   benches/cpu/programs.sh [FOLDER]    the folder holds lazyhip and liblazyhip.so; by default target/release
# Needs what tests/clients needs. ../README.md has the variables and the method.
set -euo pipefail
benches=$(realpath "$(dirname "$0")/..")
built=$(realpath "${1:-$benches/../target/release}")
# llama.cpp's client finds its files from here.
here=$(realpath "$benches/../tests/clients")
# shellcheck source=../../tests/clients/roots.sh
source "$here/roots.sh"
# shellcheck source=../../tests/clients/llama/client.sh
source "$here/llama/client.sh"
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"
mkdir -p "$tools/files"

target=${TARGET:-gfx1030} threads=${LAZYHIP_THREADS:-$(nproc)}
on_cpu=("$built/lazyhip" run --backend cpu --arch "$target" --)
export LAZYHIP_THREADS=$threads SHARED_FOLDERS=${benches%/*}:$built:$work:$tools/files

# row WORK PEER UNIT PEER_RATE RATE
row() {
    awk -v work="$1" -v peer="$2" -v unit="$3" -v theirs="$4" -v ours="$5" \
        'BEGIN { printf "| %s | %s | %.1f %s | %.1f %s | %.1fx |\n", work, peer, theirs, unit, ours, unit, theirs / ours }' >>rows
}

# tokens_per_second DEVICE PROMPT_TOKENS GENERATED_TOKENS
tokens_per_second() {
    inside rocm6 "${on_cpu[@]}" llama-bench --model "$models/Q4_0.gguf" --device "$1" --threads "$threads" --n-prompt "$2" \
        --n-gen "$3" --repetitions 3 --output jsonl 2>messages | grep -oP '"avg_ts": \K[0-9.]+' && return
    tail messages >&2
    return 1
}

# llama WORK PROMPT_TOKENS GENERATED_TOKENS
llama() {
    local theirs ours
    if [[ ! -e text-checked ]]; then
        formats=(Q4_0)
        set_up >&2
        run >&2
        touch text-checked
    fi
    theirs=$(tokens_per_second none "$2" "$3")
    ours=$(tokens_per_second ROCm0 "$2" "$3")
    row "llama.cpp, SmolLM2-135M Q4_0, $1" "ggml's CPU backend" tokens/s "$theirs" "$ours"
}

sgemm() {
    local rates
    rocm rocm7 binutils hipcc librocblas-dev libopenblas0-pthread >&2
    inside rocm7 hipcc -x c++ -D__HIP_PLATFORM_AMD__ -std=c++17 -O2 -I "$benches/../tests/support/c" \
        "$benches/cpu/against_openblas.cpp" -lrocblas -lamdhip64 -o against_openblas \
        -L /usr/lib/x86_64-linux-gnu/openblas-pthread -l:libopenblas.so.0
    # With the default timeout, OpenBLAS's threads would spin through the start of lazyhip's turn.
    rates=$(OPENBLAS_NUM_THREADS=$threads OPENBLAS_THREAD_TIMEOUT=20 inside rocm7 "${on_cpu[@]}" ./against_openblas 1024 7)
    row "rocBLAS sgemm, 1024" OpenBLAS GFLOP/s "${rates% *}" "${rates#* }"
}

for workload in ${WORKLOADS:-generation prompt sgemm}; do
    case $workload in
    generation) llama "generating 16" 0 16 ;;
    prompt) llama "a prompt of 32" 32 0 ;;
    sgemm) sgemm ;;
    *) echo "WORKLOADS holds \"$workload\"; expected generation, prompt or sgemm" >&2 && exit 2 ;;
    esac
done

echo "$(sed -n 's/^model name\s*: //p;T;q' /proc/cpuinfo); threads on each side: $threads; code for $target"
printf "\n| Work | Peer | Peer's rate | lazyhip | Time against the peer's |\n|---|---|--:|--:|--:|\n"
cat rows
