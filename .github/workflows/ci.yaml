name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  make:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        target: [verify, test-compat, test, test-oldest, demo, conformance, e2e, image, dist]
    steps:
    - uses: actions/checkout@v4
      with:
        persist-credentials: false
    - uses: actions/setup-go@v5
      with:
        go-version-file: go.mod
        cache: false
    - uses: mamba-org/setup-micromamba@v2
    - uses: actions/cache@v4
      with:
        path: |
          ~/.cache/baton
          ~/.cache/go-build
          ~/go/pkg/mod
        key: ${{ matrix.target }}-${{ hashFiles('**/go.sum', 'hack/tool.sh') }}
        restore-keys: ${{ matrix.target }}-
    - run: make ${{ matrix.target }}
    - if: matrix.target == 'image' || matrix.target == 'dist'
      uses: actions/upload-artifact@v4
      with:
        name: ${{ matrix.target }}
        path: _output/${{ matrix.target }}
    - if: failure() && matrix.target == 'e2e'
      uses: actions/upload-artifact@v4
      with:
        name: e2e-logs
        path: _output/kind/*.log
