name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    container:
      image: rust:1.95-bookworm
      # The tests leave orphans to be reaped, and LeakSanitizer needs ptrace.
      options: --init --cap-add SYS_PTRACE
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
