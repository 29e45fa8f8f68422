# shellcheck shell=bash disable=SC2154
# rocBLAS's square matrix products against cuBLAS's. All have sums in f32.
# Each is the type of the elements, the transpositions, the size, and the targets whose code is measured.
products=(
    "f32 NN 4096 gfx1030 gfx1100"
    "f16 "{NN,TN}" "{2048,4096}" gfx1100 gfx942"
)

build() {
    local libraries=/usr/lib/x86_64-linux-gnu
    rocm rocm7 binutils hipcc librocblas-dev >"$1/versions"
    SHARED_FOLDERS=$1 inside rocm7 hipcc -x c++ -D__HIP_PLATFORM_AMD__ -std=c++17 -O2 -s -I tests/support/c \
        benches/gpu/rocblas/gemm.cpp -lrocblas -lamdhip64 -o "$1/gemm"
    # These products run only Tensile's kernels, which are in files of their own.
    python3 benches/gpu/thin.py "$tools/rocm7$libraries/librocblas.so.5" "$1/librocblas.so.5" .
    carry rocm7 "$libraries"/{librocblas.so.5,libstdc++.so.6} "${c_library[@]}"
    mkdir "$1/tensile"
    cd "$tools/rocm7$libraries"/rocblas/*/library || return
    cp TensileLibrary_lazy_gfx{1030,1100,942}.dat Kernels.so-000-gfx{1030,1100,942}.hsaco \
        TensileLibrary_Type_SS_Contraction_l_Ailk_Bljk_*{gfx1030.*,gfx1100.*,fallback.dat} \
        TensileLibrary_Type_HH_HPA_Contraction_l_A???_Bljk_*{gfx1100.*,gfx942.*,fallback.dat} "$1/tensile"
}

run() {
    local product type transpositions size targets target problems=()
    grep rocblas versions && echo
    for product in "${products[@]}"; do
        read -r type transpositions size targets <<<"$product"
        size=${SIZE:-$size}
        problems+=("$type $transpositions $size")
        for target in $targets; do
            measure "rocblas $type $transpositions $size $target" env LAZYHIP_ARCH="$target" ROCBLAS_TENSILE_LIBPATH=tensile \
                "${carried[@]}" ./gemm "$type" "$transpositions" "$size" >>rates
        done
    done
    attempt cuBLAS env PYTHONPATH="$sources/gpu" python3 "$sources/gpu/rocblas/cublas.py" "${problems[@]}" >>rates
    wait
    sort rates | awk -v peer=cuBLAS -f "$sources/gpu/rates.awk"
}
