# shellcheck shell=bash disable=SC2034,SC2154
# A sample of hipBLASLt's own tests, but for the long nightly ones. CASES is how many to take, and then a seed.
targets=(gfx1100 gfx90a)
read -r sample_size seed <<<"${CASES:-100}"

# shellcheck source=../google_test.sh
source "$here/google_test.sh"

set_up() { rocm rocm7 libhipblaslt1 libhipblaslt1-tests; }

run() {
    local program=/usr/libexec/rocm/libhipblaslt1-tests/hipblaslt-test
    google_test_these $program < <(google_test_list $program --gtest_filter='-*nightly*' | sample "$sample_size" "${seed:-1}")
    google_test_counts
}
