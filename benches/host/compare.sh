#!/bin/bash
# What it costs to load lazyhip and to call through it, beside AMD's runtime and a direct call.
#   benches/host/compare.sh [FOLDER of lazyhip and liblazyhip.so, by default target/release]
# Needs a C compiler, and Debian's libamdhip64-5 and librocsparse0.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
built=$(realpath "${1:-$here/../../target/release}")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"
unset "${!LAZYHIP_@}"
# LD_PRELOAD cannot hold a path with spaces.
ln -s "$built/liblazyhip.so" lazyhip.so

rounds=21 untraced_calls=10000000 traced_calls=300000

build() { "${CC:-cc}" -O2 -Wall -Wextra "$here/$1.c" -o "$@"; }
build open
build wall
build sparse -l:librocsparse.so.0
build runtime -shared -fPIC
build calls ./runtime

# The least that any stand-in can cost: it defines what rocSPARSE imports, and does nothing.
mkdir empty
nm -Du "$("${CC:-cc}" -print-file-name=librocsparse.so.0)" | awk -F '[ @]+' '$4 ~ /^hip_/ {
        print "long " $3 "(void) { return 0; }" >"empty/stubs.c"; names[$4] = names[$4] $3 ";" }
    END { for (node in names) print node " { " names[node] " };" >"empty/nodes" }'
"${CC:-cc}" -O2 -shared -fPIC empty/stubs.c -Wl,--version-script=empty/nodes -o empty/libamdhip64.so.5

forwarding() { LD_PRELOAD=./lazyhip.so LAZYHIP_BACKEND=amd LAZYHIP_RUNTIME=runtime "$@"; }

# The two sides take turns, so that both meet the same noise. The first round only fills the caches.
for round in $(seq 0 $rounds); do
    ./open libamdhip64.so.5 >>open.amd
    ./open ./lazyhip.so >>open.lazyhip
    ./wall ./sparse amd >>sparse.amd
    LD_LIBRARY_PATH=empty ./wall ./sparse neither >>sparse.empty
    ./wall "$built/lazyhip" run -- ./sparse lazyhip >>sparse.run
    "$built/lazyhip" run -- ./wall ./sparse lazyhip >>sparse.stand-in
    LD_PRELOAD=./lazyhip.so ./wall ./sparse both >>sparse.preload
    ./calls $untraced_calls >>call.direct
    forwarding ./calls $untraced_calls >>call.forwarded
    LAZYHIP_TRACE=trace.json forwarding ./calls $traced_calls >>call.traced
    events=$(grep -c '^{"name":"hipGetDevice"' trace.json)
    ((events == traced_calls + 1)) || { echo "the trace holds $events calls" >&2; exit 1; }
    rm trace.json
    ((round > 0)) || rm open.* sparse.* call.*
done

median() { cut -d ' ' -f "${2:-1}" "$1" | sort -g | sed -n "$((rounds / 2 + 1))p"; }

# row WHAT PEER UNIT SCALE PEER'S OURS TARGET CONDITION, where the condition is of `peer` and `ours`, in the unit.
row() {
    awk -v what="$1" -v name="$2" -v unit="$3" -v scale="$4" -v peer="$5" -v ours="$6" -v target="$7" "BEGIN {
        peer /= scale; ours /= scale
        printf \"| %s | %s | %.3g %s | %.3g %s | %.3gx | %s, %s |\n\",
            what, name, peer, unit, ours, unit, peer / ours, target, ($8) ? \"met\" : \"missed\" }"
}

echo "| What | Peer | Peer's figure | lazyhip | Speed-up | Target |"
echo "|---|---|--:|--:|--:|---|"
amd="HIP 5.2"
row "dlopen" "$amd" ms 1e6 "$(median open.amd)" "$(median open.lazyhip)" 20x 'peer >= 20 * ours'
row "resident after dlopen" "$amd" MB 1e6 "$(median open.amd 2)" "$(median open.lazyhip 2)" "under 1 MB" 'ours < 1'
row "rocSPARSE program, standing in" "$amd" ms 1e6 "$(median sparse.amd)" "$(median sparse.stand-in)" 8x 'peer >= 8 * ours'
row "rocSPARSE program, preloaded" "$amd" ms 1e6 "$(median sparse.amd)" "$(median sparse.preload)" 1x 'peer >= ours'

awk -v empty="$(median sparse.empty)" -v run="$(median sparse.run)" 'BEGIN {
    printf "\nThe rocSPARSE program takes %.3g ms on a stand-in that does nothing, and %.3g ms with the start of `lazyhip run` itself.\n",
        empty / 1e6, run / 1e6 }'

echo
echo "| A call of an empty runtime | Takes | More than the row above | Target |"
echo "|---|--:|--:|---|"
awk -v direct="$(median call.direct)" -v forwarded="$(median call.forwarded)" -v traced="$(median call.traced)" '
    function row(what, time, base, limit) {
        printf "| %s | %.1f ns | %.1f ns | under %d ns, %s |\n", what, time, time - base, limit, time - base < limit ? "met" : "missed"
    }
    BEGIN {
        printf "| direct | %.1f ns | | |\n", direct
        row("forwarded", forwarded, direct, 2)
        row("forwarded and traced", traced, forwarded, 100)
    }'
