# Builds the packages for each platform. A tag also puts them in a draft release.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        # One for each of NPM_PLATFORMS in package.py. The program needs the glibc that it was
        # built on, so these Linux runners are old ones.
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-15-intel, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - name: Build
        run: |
          rustup default stable
          rustup update stable --no-self-update
          cargo build --release --locked --package mcp-whittle
      - name: Pack
        env:
          PROGRAM: target/release/mcp-whittle${{ runner.os == 'Windows' && '.exe' || '' }}
        run: python crates/mcp-whittle/packaging/package.py "$PROGRAM" target/dist
      - name: Install each package, and run it
        working-directory: target/dist
        run: |
          python -m pip install --no-index ./*.whl
          mcp-whittle audit
          [ "$GITHUB_REF_TYPE" != tag ] || [ "$(mcp-whittle --version)" = "mcp-whittle ${GITHUB_REF_NAME#v}" ]
          npm install --offline --prefix ../npm ./*.tgz
          ../npm/node_modules/.bin/mcp-whittle audit
      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.os }}
          path: target/dist/*
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          path: built
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          mkdir dist
          # Each platform has packed the same npm launcher, and one copy stays.
          for folder in built/*; do cp "$folder"/* dist; done
          cd dist
          sha256sum -- * >../SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./* ../SHA256SUMS
