# What the packaging scripts share. The Makefile runs them from the repository's root.
# shellcheck shell=bash disable=SC2034
set -euo pipefail
umask 022

version=$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)
description=$(sed -n 's/^description = "\(.*\)"$/\1/p' Cargo.toml)

# These are relative to the prefix. The programs reach the library through the first, wherever LIBDIR is.
private=lib/lazyhip
manifest=share/lazyhip/installed-files

# Some shells leave the tilde in `make PREFIX=~/.local` as it is.
with_home() { printf '%s' "${1/#\~/"$HOME"}"; }

# staged PATH: where a path of the installed system is now.
staged() { realpath -m -- "${DESTDIR:+$(with_home "$DESTDIR")/}$(with_home "$1")"; }
