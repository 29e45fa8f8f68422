#!/bin/bash
# The libraries whose answers kernel-tests/ checks, and whose every instruction the decoder is checked on.
set -euo pipefail
debian=(librocprim-dev librocrand-dev librocsparse-dev xz-utils)
dpkg -s "${debian[@]}" >/dev/null 2>&1 && exit
as_root=()
[[ $EUID == 0 ]] || as_root=(sudo)
"${as_root[@]}" apt-get update -q
"${as_root[@]}" apt-get install -qy --no-install-recommends "${debian[@]}"
