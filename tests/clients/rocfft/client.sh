# shellcheck shell=bash disable=SC2034,SC2154
# A sample of rocFFT's own accuracy tests, which FFTW judges. rocFFT compiles each kernel with hipRTC.
# CASES is how many to take, and then a seed.
targets=(gfx1100 gfx942)
read -r sample_size seed <<<"${CASES:-20}"

# shellcheck source=../google_test.sh
source "$here/google_test.sh"

set_up() { rocm rocm7 librocfft0 librocfft0-tests libhiprtc7 libhiprtc-builtins7; }

# Keeps the transforms of at most 2^20 elements, by the lengths and the batch in their names. Others have gigabytes.
small() {
    awk -F _ '/_len_/ {
        elements = 1
        for (i = 1; i < NF; i++) if ($i == "len" || $i == "batch") while ($(i + 1) ~ /^[0-9]+$/) elements *= $(++i)
        if (elements <= 2 ^ 20) print
    }'
}

run() {
    # By default a test skips itself when HIP returns an error.
    local program=(/usr/libexec/rocm/librocfft0-tests/rocfft-test --seed "${seed:-1}" --test_prob 0.02 --skip_runtime_fails false)
    google_test_these "${program[@]}" < <(google_test_list "${program[@]}" --gtest_filter='*vs_fftw*' | small | sample "$sample_size" "${seed:-1}")
    google_test_counts
}
