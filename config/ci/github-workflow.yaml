# Copy to .github/workflows/presync.yaml. `uses` names a copy of presync's repository, here in the checkout.
name: presync
on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: presync-${{ github.ref }}
  cancel-in-progress: true

jobs:
  plan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: ~/.cache/presync
          key: presync-${{ github.run_id }}
          restore-keys: presync-
      - uses: ./.github/actions/presync
        with:
          fail-on: block
