name: Review

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  result:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
        working-directory: .
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          lfs: true
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install digitlab, and your own requirements
        env:
          # What pip should install: a git+ URL, or a wheel's URL or path.
          DIGITLAB: ${{ vars.DIGITLAB_REQUIREMENT }}
        run: |
          pip install "${DIGITLAB:?Set the repository variable DIGITLAB_REQUIREMENT}"
          if [ -f requirements.txt ]; then pip install -r requirements.txt; fi
      - name: Compare with the base branch
        env:
          BASE: origin/${{ github.base_ref }}
        run: digitlab compare "$BASE" HEAD --format markdown --fail-if-worse --allow-unusable-base 2>&1 | tee -a "$GITHUB_STEP_SUMMARY"
      - name: Fetch the data that DVC tracks
        if: ${{ !cancelled() }}
        # A private remote needs its credentials here, and its plugin in requirements.txt.
        run: git ls-files -z '*.dvc' | xargs -0 --no-run-if-empty dvc pull
      - name: Verify the committed result
        if: ${{ !cancelled() }}
        run: digitlab verify HEAD
