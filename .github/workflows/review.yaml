name: Review

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0  # the upgrade tests run earlier releases
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Allow the namespaces that the cluster and full-disk tests run in
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Fetch MNIST for the tests
        run: make setup && PATH="$PWD/.venv/bin:$PATH" dvc repro download
      - run: make check test-all

  result:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Set up
        run: make setup && echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
      - name: Compare with the base branch
        if: github.event_name == 'pull_request'
        shell: bash
        env:
          BASE: origin/${{ github.base_ref }}
        run: digitlab compare "$BASE" HEAD --format markdown --fail-if-worse --allow-unusable-base 2>&1 | tee -a "$GITHUB_STEP_SUMMARY"
      - name: Verify the committed result
        if: ${{ !cancelled() }}
        run: digitlab verify HEAD
