# shellcheck shell=bash disable=SC2154
# A matrix product and attention in Triton, compiled for AMD's targets, against the same source compiled for the card.

build() {
    provide triton-3.9 pypi triton==3.9.0 ml_dtypes numpy
    PYTHONPATH=$tools/triton-3.9 PYTHONDONTWRITEBYTECODE=1 TRITON_CACHE_DIR=$tools/files/triton TRITON_DEFAULT_FP_FUSION=1 \
        python3 benches/gpu/triton-kernels/for_amd.py "$1" gfx1100 gfx942
}

run() {
    local file problem
    export PYTHONPATH=$sources/gpu${PYTHONPATH:+:$PYTHONPATH} OPENBLAS_NUM_THREADS=1
    for file in *.json; do
        measure "triton ${file%.json}" python3 "$sources/gpu/triton-kernels/on_lazyhip.py" "$file" >>rates
    done
    for problem in matmul attention; do
        attempt "triton $problem for the card" python3 "$sources/gpu/triton-kernels/on_cuda.py" $problem >>rates &
    done
    wait
    sort rates | awk -v peer="Triton for the card" -f "$sources/gpu/rates.awk"
    printf '\n| Problem | Code | Configuration | TFLOP/s |\n|---|---|---|--:|\n'
    sort rates | sed 's/\t/ | /g; s/.*/| & |/'
}
