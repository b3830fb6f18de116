# Everything that a commit must pass. CI and the release both call this, and it can publish nothing.
name: Verify

on:
  workflow_call:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  source:
    name: Checks, and tests with outside programs
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: denoland/setup-deno@v2
        with:
          deno-version-file: .dvmrc
      - uses: mamba-org/setup-micromamba@v2
      - name: Let the hosts' sandboxes make user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: deno task check
      - run: deno task lint:workflows
      - run: deno task test
      - run: deno task test:real

  binary:
    name: Compile and test on ${{ matrix.system }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { system: linux-x64, runner: ubuntu-24.04 }
          - { system: linux-arm64, runner: ubuntu-24.04-arm }
          - { system: darwin-x64, runner: macos-15-intel }
          - { system: darwin-arm64, runner: macos-15 }
          - system: win32-x64
            runner: windows-2025
            ending: .exe
            # The other tests script their harnesses in sh.
            tests: tests/subset_test.ts tests/pacerelle_tools_test.ts tests/pacerelle_relay_test.ts
    steps:
      - name: Keep line endings, since the plugin's files are embedded
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: denoland/setup-deno@v2
        with:
          deno-version-file: .dvmrc
      - run: deno task compile
      - name: Run the end-to-end tests on the binaries
        env:
          PAPAYA_TEST_EXECUTABLE: ${{ github.workspace }}/release/${{ matrix.system }}/papaya-agent${{ matrix.ending }}
          PACERELLE_TEST_EXECUTABLE: ${{ github.workspace }}/release/${{ matrix.system }}/pacerelle-mcp${{ matrix.ending }}
          TESTS: ${{ matrix.tests }}
        run: xargs deno task test <<< "$TESTS --quiet"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.system }}
          path: release/${{ matrix.system }}
          if-no-files-found: error
          retention-days: 7
