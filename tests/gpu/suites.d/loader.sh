# shellcheck shell=bash
# The loader's main job and all its scenarios, then lazyhip.h as a C program uses it.

pack() {
    install -s "$TARGET/release/lazyhip-loader" "$1"
    # Most of it is the libraries that it carries.
    xz -1 -f "$1/lazyhip-loader"
    cc -std=c99 -O1 -s -I cabi/include -I tests/support/c loader-tests/tests/c/api.c -L "$TARGET/release" -llazyhip -o "$1/api"
}

run() {
    local group groups folder status=0
    groups=$(./api) || return
    for group in $groups; do
        check "c-api:$group" ./api "$group"
    done
    folder=$(mktemp -d)
    xz -dc lazyhip-loader.xz >"$folder/lazyhip-loader" && chmod +x "$folder/lazyhip-loader" || return
    "$folder/lazyhip-loader" "$PACK/liblazyhip.so" --scenario all |
        sed -uE 's/^ok +/ok loader:/; s/^FAIL +/FAILED loader:/' || status=1
    rm -r "$folder"
    return $status
}
