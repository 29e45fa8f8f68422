# shellcheck shell=bash disable=SC2034,SC2154
# hashcat, which compiles its kernels with hipRTC. For each kind of hash it tests itself, and must then find a made-up
# word from its hash. CASES is some of the programs in the list below.
targets=(gfx1100)
declare -A modes=([md5sum]=0 [sha256sum]=1400 [sha512sum]=1700)
word=zorv7

set_up() { rocm rocm7 hashcat libhiprtc7 libhiprtc-builtins7; }

# crack PROGRAM: prints the word. hashcat gives up, with a status other than 0, if its self-test fails.
crack() {
    inside rocm7 env XDG_CACHE_HOME="$PWD/cache" XDG_DATA_HOME="$PWD/data" "${on_cpu[@]}" hashcat --quiet --potfile-disable \
        --backend-ignore-cuda --backend-ignore-opencl --hwmon-disable --optimized-kernel-enable --outfile-format 2 \
        --hash-type "${modes[$1]}" --attack-mode 3 "$(printf %s $word | "$1" | cut -d ' ' -f 1)" '?l?l?l?l?d'
}

run() {
    local hash hashes found passed=0
    read -ra hashes <<<"${CASES:-md5sum sha256sum}"
    for hash in "${hashes[@]}"; do
        if found=$(crack "$hash") && [[ $found == "$word" ]]; then passed=$((passed + 1)); else echo "FAILED $hash: $found"; fi
    done
    echo "$passed of ${#hashes[@]} kinds of hash passed the self-test and gave the word"
    [[ $passed == "${#hashes[@]}" ]]
}
