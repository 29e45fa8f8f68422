# shellcheck shell=bash disable=SC2154
# llama.cpp's own benchmark and its own test of each operation, as gfx1030 code and as gfx1100 code.
targets=(gfx1030 gfx1100)

build() {
    local libraries=/usr/lib/x86_64-linux-gnu target files=()
    local root=$tools/rocm6$libraries
    rocm rocm6 llama.cpp-tools llama.cpp-tests libggml0-backend-hip librocblas4 >"$1/versions"
    python3 benches/gpu/thin.py "$root/ggml/backends0/libggml-hip.so" "$1/libggml-hip.so" . "${targets[@]}"
    # llama.cpp calls rocBLAS for products and triangular solves of real numbers.
    python3 benches/gpu/thin.py "$root/librocblas.so.4" "$1/librocblas.so.4" 'rocblas_(gem[mv]|trsm|trtri)' "${targets[@]}"
    carry rocm6 /usr/bin/llama-bench /usr/libexec/x86_64-linux-gnu/ggml/test-backend-ops \
        "$libraries"/{ggml/backends0/libggml-{hip,cpu-haswell}.so,librocblas.so.4} "${c_library[@]}"
    mkdir "$1/tensile"
    cd "$root"/rocblas/*/library || return
    for target in "${targets[@]}"; do
        files+=({TensileLibrary_lazy_,Kernels.so-000-,TensileLibrary_Type_{SS_*,{HH,HS,BB,BS}_*Alik_Bljk_*}}"$target".*)
    done
    cp "${files[@]}" TensileLibrary_Type_{SS,HH,HS,BB,BS}_*fallback.dat "$1/tensile"
}

# llama_bench TARGET FLASH_ATTENTION REPETITIONS
llama_bench() {
    LAZYHIP_ARCH=$1 timeout -k 5 "$LIMIT_SECONDS" "${carried[@]}" ./llama-bench --model model.gguf --device ROCm0 --threads 4 \
        --n-prompt "${SIZE:-512}" --n-gen $((${SIZE:-512} / 4)) --flash-attn "$2" --repetitions "$3" --output jsonl 2>"messages-$1-$2" && return
    local status=$?
    tail "messages-$1-$2" >&2
    return $status
}

rates() {
    local target attention
    python3 "$sources/gpu/llama/random_model.py" model.gguf "${LAYERS:-22}"
    # A first round, side by side, fills the caches.
    for target in "${targets[@]}"; do
        for attention in off on; do
            measure "llama-bench $target $attention" llama_bench "$target" $attention 1 >"warm-$target-$attention"
        done
    done
    wait
    for target in "${targets[@]}"; do
        for attention in off on; do
            [[ ! -s warm-$target-$attention ]] ||
                attempt "llama-bench $target $attention" llama_bench "$target" $attention 5 >"$target.$attention"
        done
    done
    python3 "$sources/gpu/llama/rates.py" "${targets[@]}"
}

operations() {
    attempt test-backend-ops python3 "$sources/gpu/llama/operations.py" --seconds "${OPERATIONS_SECONDS:-100}" --only "$ONLY" \
        --targets "${targets[@]}" -- "${carried[@]}" ./test-backend-ops
}

run() {
    local step
    export ROCBLAS_TENSILE_LIBPATH=tensile
    cat versions
    for step in ${LLAMA:-rates operations}; do
        echo
        "$step"
    done
}
