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
    timeout-minutes: 75
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - uses: denoland/setup-deno@e95548e56dfa95d4e1a28d6f422fafe75c4c26fb # v2.0.3
        with:
          deno-version-file: .dvmrc
      - uses: mamba-org/setup-micromamba@f457c30a868e4760d3a6fcea5f25dc655b8edf39 # v3
      - name: Let the hosts' sandboxes make user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: deno task check
      - run: deno task reference --check
      - run: deno task lint:workflows
      - run: deno task test
      - run: deno task test:real

  binary:
    name: Compile and test on ${{ matrix.system }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { system: linux-x64, runner: ubuntu-24.04 }
          - { system: linux-arm64, runner: ubuntu-24.04-arm }
          - { system: darwin-x64, runner: macos-15-intel }
          - { system: darwin-arm64, runner: macos-15 }
          - { system: win32-x64, runner: windows-2025, ending: .exe }
    env:
      PAPAYA_TEST_EXECUTABLE: ${{ github.workspace }}/release/${{ matrix.system }}/papaya-agent${{ matrix.ending }}
      PACERELLE_TEST_EXECUTABLE: ${{ github.workspace }}/release/${{ matrix.system }}/pacerelle-mcp${{ matrix.ending }}
    steps:
      - name: Keep line endings, since the plugin's files are embedded
        run: git config --global core.autocrlf false
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - uses: denoland/setup-deno@e95548e56dfa95d4e1a28d6f422fafe75c4c26fb # v2.0.3
        with:
          deno-version-file: .dvmrc
      - run: deno task compile
      - name: The binary installs and updates itself
        run: deno task trial --update
      - name: Have a systemd for this user
        if: runner.os == 'Linux'
        run: sudo systemctl start "user@$(id -u).service"
      - name: Its service outlives a kill -9
        if: runner.os != 'Windows'
        run: deno task trial --service
      - name: Its jobs are confined on Claude Code and Codex
        if: runner.os == 'macOS'
        run: deno task test:real tests/real/sandbox_basics_test.ts
      - name: Run the end-to-end tests on the binaries
        run: deno task test --quiet
      - name: It holds a session and a job on Claude Code
        if: runner.os == 'Windows'
        run: deno task test:real tests/real/claude_code_test.ts
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: ${{ matrix.system }}
          path: release/${{ matrix.system }}
          if-no-files-found: error
          retention-days: 7
