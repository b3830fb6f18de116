# The jobs that may publish run none of the project's code: they upload what the others made.
# Nothing here becomes anyone's latest. `deno task promote` does that.
name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  version:
    name: The tag and every manifest agree
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - uses: denoland/setup-deno@e95548e56dfa95d4e1a28d6f422fafe75c4c26fb # v2.0.3
        with:
          deno-version-file: .dvmrc
      - run: deno task version --check "$GITHUB_REF_NAME"

  verify:
    needs: version
    uses: ./.github/workflows/verify.yml
    permissions:
      contents: read

  package:
    needs: verify
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - uses: denoland/setup-deno@e95548e56dfa95d4e1a28d6f422fafe75c4c26fb # v2.0.3
        with:
          deno-version-file: .dvmrc
      - uses: actions/download-artifact@634f93cb2916e3fdff6788551b99b062d0335ce0 # v5.0.0
        with:
          path: release
      - run: deno task package
      - run: npm pack ./papaya-agent ./pacerelle-mcp
        working-directory: release/npm
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: assets
          path: release/assets
          if-no-files-found: error
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: npm
          path: release/npm/*.tgz
          if-no-files-found: error

  github:
    needs: package
    runs-on: ubuntu-24.04
    environment: github-release
    permissions:
      contents: write
      id-token: write
      attestations: write
    steps:
      - uses: actions/download-artifact@634f93cb2916e3fdff6788551b99b062d0335ce0 # v5.0.0
        with:
          name: assets
          path: assets
      - uses: actions/attest-build-provenance@977bb373ede98d70efdf65b84cb5f73e068dcc2a # v3.0.0
        with:
          subject-checksums: assets/SHA256SUMS
      - name: Publish the binaries as a pre-release, which update passes over
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" assets/* --verify-tag --generate-notes --prerelease --latest=false

  npm:
    # A package is useless until the binaries that it downloads are there.
    needs: github
    runs-on: ubuntu-24.04
    environment: npm
    permissions:
      id-token: write
    strategy:
      fail-fast: false
      matrix:
        package: [papaya-agent, pacerelle-mcp]
    steps:
      # Trusted publishing needs npm 11.5.1 or later, which comes with Node 24.
      - uses: actions/setup-node@a0853c24544627f65ddf259abe73b1d18a591444 # v5.0.0
        with:
          node-version: 24
      - uses: actions/download-artifact@634f93cb2916e3fdff6788551b99b062d0335ce0 # v5.0.0
        with:
          name: npm
      - name: Publish the package
        env:
          PACKAGE: ${{ matrix.package }}
        run: npm publish "./$PACKAGE-${GITHUB_REF_NAME#v}.tgz" --access public --provenance --tag next
