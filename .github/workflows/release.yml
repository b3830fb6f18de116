# The jobs that may publish run none of the project's code: they upload what the others made.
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
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: denoland/setup-deno@v2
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
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: denoland/setup-deno@v2
        with:
          deno-version-file: .dvmrc
      - uses: actions/download-artifact@v5
        with:
          path: release
      - run: deno task package
      - run: npm pack ./papaya-agent ./pacerelle-mcp
        working-directory: release/npm
      - uses: actions/upload-artifact@v4
        with:
          name: assets
          path: release/assets
          if-no-files-found: error
      - uses: actions/upload-artifact@v4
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
      - uses: actions/download-artifact@v5
        with:
          name: assets
          path: assets
      - uses: actions/attest-build-provenance@v3
        with:
          subject-checksums: assets/SHA256SUMS
      - name: Publish the binaries
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: gh release create "$GITHUB_REF_NAME" assets/* --verify-tag --generate-notes --prerelease="$PRERELEASE"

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
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: actions/download-artifact@v5
        with:
          name: npm
      - name: Publish the package
        env:
          PACKAGE: ${{ matrix.package }}
          CHANNEL: ${{ contains(github.ref_name, '-') && 'next' || 'latest' }}
        run: npm publish "./$PACKAGE-${GITHUB_REF_NAME#v}.tgz" --access public --provenance --tag "$CHANNEL"
