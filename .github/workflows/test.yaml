name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      CLUSTER_ROUTE: stock
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # The upgrade tests install the first release from history.
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
          cache: pip
          cache-dependency-path: requirements/dev.txt
      # The tests fetch the PostgreSQL versions and tools that the runner lacks with it.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: helm/kind-action@v1
        with:
          install_only: true
          version: v0.31.0
          kubectl_version: v1.34.3
      - uses: azure/setup-helm@v4
        with:
          version: v3.19.0
      - name: Install the other programs that tests run
        run: |
          sudo apt-get -qq update
          sudo apt-get -qq install -y --no-install-recommends prometheus prometheus-alertmanager \
            pgbouncer strace etcd-server
          pipx install 'patroni[etcd3,psycopg3]==4.0.7'
      - run: make test
