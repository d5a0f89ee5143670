name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    uses: ./.github/workflows/test.yaml

  build:
    strategy:
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    outputs:
      image: ${{ steps.make.outputs.image }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: azure/setup-helm@v4
        with:
          version: v3.19.0
      - uses: anchore/sbom-action/download-syft@v0
        with:
          syft-version: v1.44.0
      - id: make
        name: Make the files
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}"
          make release ARGS="--image $image --source $GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          echo "image=$image" >> "$GITHUB_OUTPUT"
      - name: Check that the tag is their version
        run: ls "dist/deletion-cutover-${GITHUB_REF_NAME#v}.tgz"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.architecture }}
          path: dist

  publish:
    needs: [test, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      IMAGE: ${{ needs.build.outputs.image }}
    steps:
      - uses: azure/setup-helm@v4
        with:
          version: v3.19.0
      - uses: actions/download-artifact@v4
      - name: Join the two architectures
        run: |
          mv amd64 dist
          mv arm64/*-linux-arm64.* dist
          grep -e -linux-arm64 arm64/SHA256SUMS >> dist/SHA256SUMS
          cd dist && sha256sum --check SHA256SUMS
      - name: Publish
        run: |
          version="${GITHUB_REF_NAME#v}"
          charts="oci://${IMAGE%/*}/charts"
          docker login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          helm registry login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          for architecture in amd64 arm64; do
            docker load --input "dist/deletion-cutover-$version-linux-$architecture.tar"
            docker tag "$IMAGE:$version" "$IMAGE:$version-$architecture"
            docker push "$IMAGE:$version-$architecture"
          done
          docker buildx imagetools create --tag "$IMAGE:$version" "$IMAGE:$version"-{amd64,arm64}
          helm push "dist/deletion-cutover-$version.tgz" "$charts"
          gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag --notes "
          - Image: \`$IMAGE:$version\`
          - Chart: \`$charts/deletion-cutover\`
          - [To upgrade]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/CHANGELOG.md)"
