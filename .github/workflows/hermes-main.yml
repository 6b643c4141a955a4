name: Hermes main

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/checkout@v5
        with:
          repository: NousResearch/hermes-agent
          ref: main
          path: hermes-agent
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install Hermes, with the Python that it asks for
        working-directory: hermes-agent
        run: pip install uv && uv sync
      - name: The wording must still apply
        run: python apply_compact.py --check --verify --hermes-root hermes-agent
      - name: Hermes's text must not have changed under it
        run: |
          python apply_compact.py --diff --hermes-root hermes-agent
          python apply_compact.py --check --verify --strict --hermes-root hermes-agent
