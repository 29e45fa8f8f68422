# shellcheck shell=bash disable=SC2154
# For the clients whose programs use GoogleTest. Each target runs in a shell of its own, and so has its own counts.
google_test_log='' failed_programs=0

# google_test PROGRAM ARGUMENT...: runs a program that lies in the root rocm7.
google_test() {
    if ! inside rocm7 "${on_cpu[@]}" "${1#"$tools"/rocm7}" --gtest_color=no "${@:2}" >output 2>&1; then
        grep -E -m 10 '^lazyhip|Failure|^\[  FAILED' output || tail output
        echo "FAILED ${1##*/}"
        failed_programs=$((failed_programs + 1))
    fi
    google_test_log+=$(<output)$'\n'
}

# Prints the counts, and fails if a program did or if no test passed.
google_test_counts() {
    count() { grep -c "$1" <<<"$google_test_log" || true; }
    local passed skipped
    # A test's own output may not have ended its line.
    passed=$(count '\[ *OK \] .* ms)$') skipped=$(count '\[ *SKIPPED \] .* ms)$')
    echo "$passed of $(count '^\[ RUN') tests passed, $skipped skipped; $failed_programs programs failed"
    [[ $failed_programs == 0 && $passed != 0 ]]
}

# google_test_list PROGRAM ARGUMENT...: prints the whole name of each test that is enabled. The list may depend on the target.
google_test_list() {
    inside rocm7 "${on_cpu[@]}" "${1#"$tools"/rocm7}" --gtest_list_tests "${@:2}" |
        awk '/^[^ ]*\.( |$)/ { suite = $1 } /^  / && suite && (suite $1) !~ /DISABLED_/ { print suite $1 }'
}

# google_test_these PROGRAM ARGUMENT...: runs the tests that its input names. Give it that by `<`, since a pipe would lose the counts.
google_test_these() { google_test "$@" --gtest_filter="$(paste -sd :)"; }
