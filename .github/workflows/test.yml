name: test
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - uses: Swatinem/rust-cache@v2
      - if: runner.os == 'Linux'
        run: |
          # Claude Code's Bash sandbox, and some tests, make user namespaces.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          .ci/run
      - if: runner.os == 'macOS'
        run: |
          # The skipped modules stage their faults with /proc, namespaces and limits that only Linux has.
          cargo test --locked -- --include-ignored --skip containment:: --skip faults:: --skip limits::
