# shellcheck shell=bash
# The programs of tests/kernels/. README.md has the variables.

pack() {
    cargo test --package lazyhip-kernel-tests --test kernels -- --pack "$1"
    find "$1" -type f -executable ! -name '*.co' -exec strip {} +
    # rocRAND repeats its tables for each GPU, which only a large dictionary sees.
    cp /usr/lib/x86_64-linux-gnu/librocrand.so.1 "$1"
    tar -C "$1" --sort=name -c . | xz --lzma2=preset=1,dict=64MiB >"$1.tar.xz"
    rm "$1"/*
    mv "$1.tar.xz" "$1/programs.tar.xz"
}

run() {
    local folder name command start=$SECONDS
    folder=$(mktemp -d)
    tar -C "$folder" -xf programs.tar.xz && cd "$folder" || return
    ln -s "$PACK/liblazyhip.so" libamdhip64.so.5
    ln -s "$PACK/liblazyhip.so" libamdhip64.so.6
    export LITMUS_ROUNDS=${LITMUS_ROUNDS:-1000}
    export LD_LIBRARY_PATH=$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    while read -r name command; do
        [[ $name =~ ${KERNELS:-.} ]] || continue
        while (($(jobs -pr | wc -l) >= ${KERNELS_AT_ONCE:-4})); do wait -n; done
        if [[ -n ${KERNELS_SECONDS:-} ]] && ((SECONDS - start >= KERNELS_SECONDS)); then
            echo "skipped kernels/$name"
            continue
        fi
        # shellcheck disable=SC2016 # The inner shell splits the command. Stdout has only digests.
        check "kernels/$name" sh -c '$0 >/dev/null' "$command" &
    done <./jobs
    wait
    rm -r "$folder"
}
