# .github/workflows/routed-ci.yml
name: Routed CI

on:
  pull_request:
  workflow_dispatch:

permissions: {}

jobs:
  route:
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      contents: read # The routes file.
      issues: read # The incident.
    outputs:
      runs_on: ${{ steps.select.outputs.runs_on }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          sparse-checkout: .github
          persist-credentials: false
      - id: select
        uses: OWNER/steadyci/actions/runner-select@v1
        with:
          pool: gpu

  test:
    needs: route
    runs-on: ${{ fromJSON(needs.route.outputs.runs_on) }}
    timeout-minutes: 60
    steps:
      - run: echo "Your tests go here."
