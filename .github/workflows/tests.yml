name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest, ubuntu-latest]
        python: ["3.9", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - if: runner.os != 'Linux'
        run: python -m unittest discover -s tests
      - if: runner.os == 'Linux'
        run: xvfb-run -a python -m unittest discover -s tests

  # The sweeps and waits that the README's command leaves out.
  slow:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      HERMES_LEAN_TEST_ALL: "1"
      HERMES_LEAN_TEST_HOMES: none
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # some tests run earlier releases from the history
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.9"
      - run: sudo apt-get update && sudo apt-get install -y xdotool openbox fonts-noto-cjk
      - run: xvfb-run -a python -m unittest discover -s tests

  # Recordings are not public, so this leaves out the stand-in for the newest release.
  real:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # one test runs release 1.0 from the history
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11" # the releases that the lab installs are older than Hermes's move to 3.14
      - name: Allow `unshare -rn`, which keeps Hermes off the network
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run real

  lint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - run: pip install 'ruff==0.17.*' 'mypy==2.5.*'
      - run: ruff check . && ruff format --check . && mypy
