# shellcheck shell=bash disable=SC2034,SC2154
# CuPy's wheel for ROCm 7, on Debian's libraries. It compiles its kernels with hipRTC. CASES is words in the cases' names.
targets=(gfx1100)

set_up() {
    rocm rocm7 python3 python3-numpy hipcc libhiprtc7 libhiprtc-builtins7 libhipblas3 libhipfft0 libhiprand1 libhipsparse4 libroctx64-4 \
        libhipcub-dev librocthrust-dev
    local python
    python=$(inside rocm7 python3 -c 'import sysconfig; print(sysconfig.get_python_version())')
    cupy=$tools/files/cupy-14.2-$python
    provide "${cupy#"$tools"/}" pypi --no-deps --only-binary :all: --python-version "$python" cupy-rocm-7-0==14.2.0
    python3 -m pip list --path "$cupy" --format freeze
    debian gcc
    gcc -shared -fPIC "$here/cupy/roctracer.c" -Wl,--version-script=<(echo 'ROCTRACER_4.0 { *; };') -o libroctracer64.so.4
}

run() {
    inside rocm7 env ROCM_HOME=/usr CUPY_CACHE_DIR="$PWD/cache" LD_LIBRARY_PATH="$PWD" PYTHONPATH="$here/python:$cupy" PYTHONDONTWRITEBYTECODE=1 \
        "${on_cpu[@]}" python3 "$here/cupy/cupy_cases.py" "${CASES:-}"
}
