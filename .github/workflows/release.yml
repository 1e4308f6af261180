# A tag such as v0.2.0 builds a binary per platform and attaches them to a draft release.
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
          # The oldest Ubuntu on offer, so that the binary asks little of glibc.
          - { runner: ubuntu-22.04, platform: linux-x86_64 }
          - { runner: macos-latest, platform: macos-arm64 }
          - { runner: windows-latest, platform: windows-x86_64 }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - run: rustup default stable && rustup update stable
      - run: cargo install --locked --path . --root subgrade
      - name: The same bits as on every other CPU
        run: subgrade/bin/subgrade verify checkpoints/reference/v1/subgrade.lock
      - run: |
          cp README.md CHANGELOG.md LICENSE-* subgrade/
          tar --create --gzip --exclude '.crates*' --file subgrade-${{ matrix.platform }}.tar.gz subgrade
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: subgrade-*.tar.gz

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum subgrade-* > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes subgrade-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
