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
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        # The upgrade tests build each release from the history.
        with: {persist-credentials: false, fetch-depth: 0}
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          check-latest: true
          cache-dependency-path: "**/go.sum"
      - name: Keep the built tools and test servers
        uses: actions/cache@v4
        with:
          path: ~/.cache/labelsync
          key: tools-${{ runner.os }}-${{ hashFiles('.tools/*/go.sum', 'integration/tools/*/go.sum', 'integration/harness/binaries/release.go') }}
      - run: .ci/run

  release:
    if: github.ref_type == 'tag'
    needs: check
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      GOFLAGS: -trimpath
      REGISTRY: ${{ vars.REGISTRY }}
      DOWNLOAD_URL: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-go@v5
        with: {go-version: "1.26", check-latest: true, cache: false}
      - name: Sign in to the registry
        run: |
          : "${REGISTRY:?set the repository variable REGISTRY to HOST/PATH}"
          .tools/run crane auth login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
          .tools/run helm registry login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
        env:
          USERNAME: ${{ vars.REGISTRY_USERNAME }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
      - run: deploy/release "$GITHUB_REF_NAME"
      - run: deploy/publish "$GITHUB_REF_NAME"
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
