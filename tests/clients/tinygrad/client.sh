# shellcheck shell=bash disable=SC2034,SC2154
# tinygrad's HIP backend, which looks for libamdhip64.so as a file, and compiles with comgr. CASES is words in the cases' names.
# On CDNA it does not know the target by the name that HIP gives, and writes matrix code that does not compile.
targets=(gfx1100 gfx1201)

set_up() {
    rocm rocm7 python3 python3-numpy libamd-comgr3
    provide files/tinygrad-0.14 pypi tinygrad==0.14.0
    python3 -m pip list --path "$tools/files/tinygrad-0.14" --format freeze
}

run() {
    inside rocm7 env DEV=HIP CACHELEVEL=0 PYTHONPATH="$here/python:$tools/files/tinygrad-0.14" PYTHONDONTWRITEBYTECODE=1 \
        "${on_cpu[@]}" python3 "$here/tinygrad/tinygrad_cases.py" "${CASES:-}"
}
