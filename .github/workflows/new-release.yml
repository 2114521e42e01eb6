name: New vLLM release

on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: new-release

jobs:
  release:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Make room for the engines, and allow plugins to run with no network
        run: |
          sudo rm -rf /usr/local/lib/android /usr/share/dotnet
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install the development tools
        run: python3 -c 'from scripts import workspace; workspace.prepare()'
      - name: Take in the release
        run: .venv/bin/python -m scripts.release --out "$GITHUB_STEP_SUMMARY"
      - name: Save the new catalog as a patch
        if: always()
        run: git diff > "$RUNNER_TEMP/catalog.patch"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: catalog
          path: ${{ runner.temp }}/catalog.patch
