# Debian's newest ROCm in folders of its own, for the clients here and for benches/gpu.
# shellcheck shell=bash
debian_root=$(dirname "$(realpath "${BASH_SOURCE[0]}")")/debian-root
# shellcheck source=../../.ci/provide.sh
source "${debian_root%/*}/../../.ci/provide.sh"
# `provide` fills folders among the clients' too.
# shellcheck disable=SC2034 # For what needs the compilers that CI installs.
ci_tools=$tools
tools=$(realpath -m "${CLIENTS_FOLDER:-$tools/clients}")

# rocm ROOT PACKAGE...: unpacks packages into the root rocm6 (from sid) or rocm7 (from experimental), and prints their versions.
rocm() {
    local -A suites=([rocm6]=sid [rocm7]=experimental)
    local package stamps
    for package in "${@:2}"; do
        compgen -G "$tools/$1/.done/${package}_*" >/dev/null ||
            flock "$tools/lock" "$debian_root" fill "$tools/$1" "${suites[$1]}" "${@:2}" >&2
        stamps=("$tools/$1/.done/${package}_"*)
        echo "$package $(dpkg-deb --field "$tools/$1.debs/${stamps[-1]##*/}" Version)"
    done
}

# inside ROOT COMMAND...
inside() { "$debian_root" run "$tools/$1" "${@:2}"; }
