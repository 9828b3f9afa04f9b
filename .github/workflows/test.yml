name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0  # tests/release installs the released commit.
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - run: sudo apt-get update && sudo apt-get install --no-install-recommends bubblewrap espeak-ng python3-fusepy ripgrep
      - name: Let bubblewrap make user namespaces
        run: |
          echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' | sudo tee /etc/apparmor.d/bwrap
          sudo apparmor_parser -r /etc/apparmor.d/bwrap
      - run: npm ci --prefix tests/real --ignore-scripts
      - run: uv sync --locked
      - name: Require the sandbox, without which its tests would skip
        run: uv run galley doctor --model demo/echo --no-request | tee /dev/stderr | grep -E '^ok +sandbox'
      - run: uv run ruff check && uv run ruff format --check && uv run pyright && uv run lint-imports
      - run: uv run pytest -n auto --slow

  windows:
    runs-on: windows-latest
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.14"]
    env:
      GALLEY_TESTS_NO_SKIP: "1"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
        with:
          python-version: ${{ matrix.python }}
      - run: uv sync --locked --no-default-groups --group portable
      - run: uv run --no-sync pytest tests/windows tests/tools/test_spelling.py

  macos:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-latest, macos-15-intel]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
        with:
          python-version: "3.11"
      - run: uv sync --locked --no-default-groups --group portable
      - run: uv run --no-sync pytest tests/macos tests/tools/test_spelling.py tests/e2e/test_fix_a_bug.py
