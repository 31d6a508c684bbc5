# Save this as .github/workflows/proofs.yml. Under Settings, set the repository variable NARROWPROOF to where pip
# finds narrowproof, such as git+URL@COMMIT or the path of a wheel.
name: proofs
on: [push, pull_request]
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "${NARROWPROOF:?set this repository variable}"
        env:
          NARROWPROOF: ${{ vars.NARROWPROOF }}
      - run: narrowproof check proofs --github --junit report.xml --save-counterexamples counterexamples
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: proofs
          path: |
            report.xml
            counterexamples
