# shellcheck shell=bash disable=SC2034,SC2154
# A sample of rocSOLVER's own check-in tests, which LAPACK judges. CASES is how many to take, and then a seed.
targets=(gfx1100 gfx942)
read -r sample_size seed <<<"${CASES:-100}"

# shellcheck source=../google_test.sh
source "$here/google_test.sh"

set_up() { rocm rocm7 librocsolver0 librocsolver0-tests; }

run() {
    local program=/usr/libexec/rocm/librocsolver0-tests/rocsolver-test
    # The Jacobi solvers are left out: they share a kernel that has a race, as docs/checker.md says.
    local filter='checkin_lapack*-*J.*:*J_NOTRANSV.*'
    google_test_these $program < <(google_test_list $program --gtest_filter="$filter" | sample "$sample_size" "${seed:-1}")
    google_test_counts
}
