# shellcheck shell=bash disable=SC2034,SC2154
# A sample of rocThrust's own test programs, with inputs of up to 4,096 elements. CASES is how many, and then a seed.
targets=(gfx1100 gfx942)
read -r sample_size seed <<<"${CASES:-16}"

set_up() { rocm rocm7 librocthrust-tests; }

run() {
    local program folder=/usr/libexec/rocm/librocthrust-tests passed=0 tests=0 count
    for program in $(basename -a "$tools/rocm7$folder"/test_* | LC_ALL=C sort | sample "$sample_size" "${seed:-1}"); do
        if inside rocm7 "${on_cpu[@]}" "$folder/$program" --sizes=medium >output 2>&1; then
            count=$(sed -nE 's/^Totals: .* ([0-9]+) passes.*/\1/p' output)
            passed=$((passed + 1)) tests=$((tests + count))
        else
            tail output
            echo "FAILED $program"
        fi
    done
    echo "$passed of $sample_size programs passed, with $tests tests"
    [[ $passed == "$sample_size" && $tests != 0 ]]
}
