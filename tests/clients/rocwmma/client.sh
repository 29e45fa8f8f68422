# shellcheck shell=bash disable=SC2034,SC2154
# A sample of rocWMMA's own tests. CASES is how many to take from each program, and then a seed.
targets=(gfx1100 gfx1201 gfx90a gfx942 gfx950)
read -r sample_size seed <<<"${CASES:-20}"

# shellcheck source=../google_test.sh
source "$here/google_test.sh"

set_up() { rocm rocm7 librocwmma-tests; }

run() {
    local program
    for program in "$tools"/rocm7/usr/libexec/rocm/librocwmma-tests/*_test; do
        google_test_these "$program" < <(google_test_list "$program" | sample "$sample_size" "${seed:-1}")
    done
    google_test_counts
}
