name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # Lint, tests, the reproducibility check, then the slow tests.
  everything:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with: {fetch-depth: 0}  # The upgrade tests make studies with the code of earlier releases.
      - uses: actions/setup-python@v7
        with: {python-version: "3.11", cache: pip}
      - run: bash .ci/run
        env: {CPU_TORCH: --extra-index-url https://download.pytorch.org/whl/cpu}

  # The committed metrics must also reproduce on other systems and Pythons.
  elsewhere:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: ubuntu-latest, python: "3.13"}
          - {os: macos-latest, python: "3.12"}
          - {os: windows-latest, python: "3.12"}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with: {python-version: "${{ matrix.python }}", cache: pip}
      - run: pip install -r requirements.txt
      - run: python -m nextclose check
