name: test

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 2 * * *"

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 240
    strategy:
      fail-fast: false
      matrix:
        debian: [bookworm, trixie]
    container: debian:${{ matrix.debian }}
    steps:
      - name: Install git, so that the checkout is a repository
        run: |
          apt-get update
          apt-get install -y --no-install-recommends git ca-certificates
          git config --global --add safe.directory '*'
      - uses: actions/checkout@v4
      - if: github.event_name != 'schedule'
        run: scripts/test
      - name: Install micromamba, which fetches the kubelet
        if: github.event_name == 'schedule'
        run: |
          apt-get install -y --no-install-recommends curl bzip2
          curl -fsSL https://micro.mamba.pm/api/micromamba/linux-64/latest | tar -xj -C /usr/local bin/micromamba
      - if: github.event_name == 'schedule'
        run: scripts/test full
      - name: Keep the guests' kernel logs
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs-${{ matrix.debian }}
          path: build-test/tests/vm/logs
