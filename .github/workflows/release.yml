# A tag such as v1.2.3 publishes. Started by hand, this only builds and tries the packages.
name: release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { platform: linux-x64, runner: ubuntu-24.04 }
          - { platform: linux-arm64, runner: ubuntu-24.04-arm }
          - { platform: darwin-x64, runner: macos-15-intel }
          - { platform: darwin-arm64, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - if: runner.os == 'Linux'
        run: |
          python3 -m venv "$RUNNER_TEMP/zig"
          "$RUNNER_TEMP/zig/bin/pip" install cargo-zigbuild==0.24.1 ziglang==0.17.1
          echo "$RUNNER_TEMP/zig/bin" >> "$GITHUB_PATH"
      - run: .github/release/build ${{ matrix.platform }}
        env:
          # Tells `skilldelta init --ci` where this release can be downloaded.
          SKILLDELTA_REPOSITORY: ${{ github.server_url }}/${{ github.repository }}
      - run: .github/release/try ${{ matrix.platform }}
      - uses: actions/upload-artifact@v4
        with: { name: "${{ matrix.platform }}", path: target/dist }

  publish:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    env:
      HAS_NPM_TOKEN: ${{ secrets.NPM_TOKEN != '' }}
    steps:
      - uses: actions/download-artifact@v4
      - name: The tag is the version in Cargo.toml
        run: test -f "linux-x64/skilldelta-${GITHUB_REF_NAME#v}-linux-x64.tar.gz"
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*/*.tar.gz*
        env:
          GH_TOKEN: ${{ github.token }}
      - uses: actions/setup-node@v4
        with: { node-version: 22, registry-url: "https://registry.npmjs.org" }
      - name: Publish to npm, the binaries first
        if: env.HAS_NPM_TOKEN == 'true'
        run: |
          for package in ./*/npm/skilldelta-{linux,darwin}-*.tgz "./linux-x64/npm/skilldelta-${GITHUB_REF_NAME#v}.tgz"; do
            npm publish "$package"
          done
        env:
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}
