name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
        node: [20, 24]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - name: Install bubblewrap, and let sandboxes make user namespaces
        if: runner.os == 'Linux'
        run: sudo apt-get install -y bubblewrap && sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: npm ci
      # The tests call without a token, which needs Linux to tell whose a connection is.
      - run: npm test
        if: runner.os == 'Linux'
      - run: npm run demo
      - run: npm run test:package
        if: runner.os == 'Linux'
      - run: npm run test:cluster
        if: runner.os == 'Linux'
      - run: npm run lint
