# shellcheck shell=bash
# The trace, the summary, the checks and the doctor. A trace has one event on each line.

pack() {
    local c=cli/tests/watch/c flags=(-O0 -w -D_GNU_SOURCE -I tests/support/c)
    cc "${flags[@]}" -shared -fPIC -DSTUB -xc tests/support/c/hip.h -Wl,-soname,libamdhip64.so.7 -o "$1/stub.so"
    cc "${flags[@]}" $c/subject.c "$1/stub.so" -pthread -ldl -o "$1/subject"
    rm "$1/stub.so"
    cp kernels/prebuilt/{gfx1030.co,sm_60.ptx} "$1"
}

# has_lines COUNT PATTERN FILE
has_lines() {
    [[ $(grep -cE -- "$2" "$3") == "$1" ]] || { echo "not $1 lines with $2 in:"; cat "$3"; return 1; }
}

# The last kernel ran after it was launched, and before the wait for it ended, give or take the clocks' difference.
kernel_is_in_its_place() {
    awk 'match($0, /"ts":[0-9.]+,"dur":[0-9.]+/) { split(substr($0, RSTART, RLENGTH), field, /[:,]/) }
         /"name":"hipModuleLaunchKernel"/ { launched = field[2] }
         /"name":"hipStreamSynchronize"/ { awaited = field[2] + field[4] }
         /^\{"name":"lazyhip_count_up"/ { began = field[2]; ended = field[2] + field[4] }
         END { printf "launched %.1f, ran %.1f to %.1f, awaited %.1f\n", launched, began, ended, awaited
               exit !(launched <= began && began < ended && ended <= awaited + 100) }' "$1"
}

fails_with() {
    local status=$1
    shift
    "$@"
    [[ $? == "$status" ]]
}

run() {
    local out images=(gfx1030.co) trace summary
    out=$(mktemp -d)
    export -f has_lines kernel_is_in_its_place fails_with
    shell_check() { check "watch:$1" bash -c '"$@"' - "${@:2}"; }
    [[ $LAZYHIP_BACKEND != nvidia ]] || images+=(sm_60.ptx)

    for KERNELS in "${images[@]}"; do
        export KERNELS
        trace=$out/$KERNELS.json summary=$out/$KERNELS.txt
        # shellcheck disable=SC2016
        check "watch:$KERNELS/runs" bash -c '"$@" 2>"$0" || { cat "$0"; false; }' "$summary" \
            "$PACK/lazyhip" run --trace "$trace" --summary --leaks -- ./subject work
        shell_check "$KERNELS/calls" has_lines 26 '"cat":"hip"' "$trace"
        shell_check "$KERNELS/kernels" has_lines 2 '"name":"void count<unsigned int>.*"cat":"kernel".*"grid":\[3,2,1\]' "$trace"
        shell_check "$KERNELS/device-work" has_lines 7 '"cat":"(kernel|copy|fill|graph)"' "$trace"
        shell_check "$KERNELS/module-loads" has_lines 2 '"name":"load module"' "$trace"
        shell_check "$KERNELS/times" kernel_is_in_its_place "$trace"
        shell_check "$KERNELS/summary" has_lines 3 \
            '^total +26 +1 .* 50152$|^ +2 .*  void count<|started by hipMalloc, called from work in' "$summary"
    done
    shell_check leaks fails_with 3 "$PACK/lazyhip" run --leaks -- ./subject leaks
    shell_check forbid-init fails_with 3 "$PACK/lazyhip" run --forbid-init -- ./subject calls
    # It fails unless the one backend in the list has a device and passes the self-test.
    check watch:doctor "$PACK/lazyhip" doctor
    rm -r "$out"
}
