name: Hermes upstream

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  verify:
    strategy:
      fail-fast: false
      matrix:
        channel: [stable, main] # what an official checkout follows, and what it will get next
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Find the newest stable tag
        id: stable
        if: matrix.channel == 'stable'
        shell: bash
        # vX.Y.Z with no suffix. A first number of four digits is a year, from Hermes's older tags.
        run: |
          tag=$(git ls-remote --tags --refs --sort=v:refname https://github.com/NousResearch/hermes-agent |
            grep -oE 'refs/tags/v[0-9]{1,3}\.[0-9]+\.[0-9]+$' | tail -n 1)
          echo "tag=$tag" >> "$GITHUB_OUTPUT"
      - uses: actions/checkout@v5
        with:
          repository: NousResearch/hermes-agent
          ref: ${{ steps.stable.outputs.tag || 'main' }}
          path: hermes-agent
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14" # the oldest that Hermes's lock file covers
      - name: Install Hermes
        working-directory: hermes-agent
        run: pip install uv && uv sync
      - name: The wording must still apply
        run: python apply_compact.py --check --verify --hermes-root hermes-agent
      - name: Hermes's text must not have changed under it
        run: |
          python apply_compact.py --diff --hermes-root hermes-agent
          python apply_compact.py --check --verify --strict --hermes-root hermes-agent
