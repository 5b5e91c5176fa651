name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    # Debian 12 is what .ci/tools installs for. The jail's tests create namespaces
    # and cgroups, which an ordinary container may not.
    container:
      image: golang:1.26-bookworm
      options: --privileged --cgroupns=host --volume /tmp
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: bash .ci/run
