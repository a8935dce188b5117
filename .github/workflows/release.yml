# A tag such as v0.1.0 builds each platform's wheel and tarball, and attaches them to a draft release.
# Started by hand, it only builds them. Nothing goes to PyPI or crates.io.
name: Release

on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    name: ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    # A program needs the glibc that it was linked with. The runners' own is too new for Amazon Linux 2023 and RHEL 8.
    container: ${{ matrix.container }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - {platform: linux-x86_64, runner: ubuntu-24.04, container: quay.io/pypa/manylinux_2_28_x86_64}
          - {platform: linux-aarch64, runner: ubuntu-24.04-arm, container: quay.io/pypa/manylinux_2_28_aarch64}
          - {platform: macos-x86_64, runner: macos-15-intel}
          - {platform: macos-aarch64, runner: macos-15}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Hold the tag to the version in Cargo.toml
        if: github.event_name == 'push'
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml

      - name: Find Python and install rustup in the container
        if: matrix.container
        run: |
          curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y --default-toolchain none
          printf '%s\n' /opt/python/cp312-cp312/bin "$HOME/.cargo/bin" >>"$GITHUB_PATH"

      - name: Install the Rust that Cargo.toml names
        run: |
          rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$rust" --profile minimal
          rustup default "$rust"

      - run: scripts/dist dist

      - name: Install both, and run them
        run: |
          python3 -m venv "$RUNNER_TEMP/wheel"
          "$RUNNER_TEMP/wheel/bin/pip" install --no-index dist/*.whl
          "$RUNNER_TEMP/wheel/bin/dunnage" --version
          tar -xzf dist/*.tar.gz -C "$RUNNER_TEMP" --strip-components 1
          "$RUNNER_TEMP/bin/dunnage" --version

      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.platform }}
          path: dist
          if-no-files-found: error

  release:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          merge-multiple: true

      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum dunnage-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --title "dunnage ${GITHUB_REF_NAME#v}" \
            --notes "CHANGELOG.md says what to do before upgrading." dunnage-* SHA256SUMS
