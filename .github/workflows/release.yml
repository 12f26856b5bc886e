name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  build:
    needs: test
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, architecture: amd64 }
          - { runner: ubuntu-24.04-arm, architecture: arm64 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: The tag is the version
        run: test "$GITHUB_REF_NAME" = "v$(cargo pkgid linkstone | sed 's/.*[@#]//')"
      - run: scripts/check-install archive deb image
      - run: docker save linkstone --output target/artefacts/${{ matrix.architecture }}.image
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.architecture }}
          path: target/artefacts

  # Nothing is published until every architecture has been built and tried.
  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Publish
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,} version=${GITHUB_REF_NAME#v}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for architecture in amd64 arm64; do
            docker load --input "$architecture.image"
            docker tag linkstone "$image:$version-$architecture"
            docker push "$image:$version-$architecture"
          done
          tags=(--tag "$image:$version") kind=()
          if [[ $version == *-* ]]; then kind=(--prerelease); else tags+=(--tag "$image:latest"); fi
          docker buildx imagetools create "${tags[@]}" "$image:$version"-{amd64,arm64}
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes "${kind[@]}" linkstone*
