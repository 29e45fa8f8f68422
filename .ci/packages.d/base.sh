#!/bin/bash
# What building needs beside Rust, and the checkers that .ci/run calls. Leaves ruff and mypy in lint/ under the tools folder.
source "$(dirname "$0")/../provide.sh"

debian binutils ca-certificates g++ gcc libc6-dev make shellcheck
cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt
cargo clippy --version >/dev/null 2>&1 || rustup component add clippy
provide lint pypi ruff==0.17.5 mypy==2.4.1
