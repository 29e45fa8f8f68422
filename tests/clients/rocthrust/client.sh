# shellcheck shell=bash disable=SC2034,SC2154
# A sample of rocThrust's own tests: three from each of some programs. CASES is how many programs, and then a seed.
targets=(gfx1100 gfx942)
read -r sample_size seed <<<"${CASES:-16}"

# shellcheck source=../google_test.sh
source "$here/google_test.sh"

set_up() { rocm rocm7 librocthrust-tests; }

run() {
    local program folder=/usr/libexec/rocm/librocthrust-tests
    for program in $(basename -a "$tools/rocm7$folder"/test_* | LC_ALL=C sort | sample "$sample_size" "${seed:-1}"); do
        google_test_these "$folder/$program" < <(google_test_list "$folder/$program" | sample 3 "${seed:-1}")
    done
    google_test_counts
}
