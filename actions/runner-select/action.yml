# Written by tools/generate.py from the command's declaration.
name: steadyci runner-select
description: Give a pool's first runner label that is not stalled, for `runs-on`.
branding:
  icon: anchor
  color: green
inputs:
  pool:
    description: A pool in the routes file.
    required: true
  routes:
    description: The routes file.
    required: false
    default: .github/runner-routes.yml
  default-route:
    description: 'The pool''s route to give when none is known to be healthy. Empty: its first.'
    required: false
  token:
    description: A GitHub token. Empty means the variable `GITHUB_TOKEN`, then `github.token`.
    required: false
  identity:
    description: The login that writes steadyci's issues and comments. Change it if the token is a GitHub App's.
    required: false
    default: github-actions[bot]
  retry-delays:
    description: Waits between attempts, or `none` for one attempt.
    required: false
    default: '2'
  request-timeout:
    description: Limit for one request.
    required: false
    default: 30s
outputs:
  runs_on:
    description: The route's labels as a JSON list, for `fromJSON`.
    value: ${{ steps.run.outputs.runs_on }}
  rerouted:
    description: Whether that is not the pool's first route.
    value: ${{ steps.run.outputs.rerouted }}
  degraded:
    description: Whether it is `default-route`, because no route is known to be healthy.
    value: ${{ steps.run.outputs.degraded }}
  incident_url:
    description: The open incident, if there is one.
    value: ${{ steps.run.outputs.incident_url }}
  label:
    description: The route as plain text, for `runs-on`. It is empty if the route has several labels.
    value: ${{ steps.run.outputs.label }}
  verdict:
    description: '`ok`, `failed`, `unmapped` or `unavailable`.'
    value: ${{ steps.run.outputs.verdict }}
  reason:
    description: One line that explains the verdict.
    value: ${{ steps.run.outputs.reason }}
runs:
  using: composite
  steps:
  - id: run
    name: runner-select
    shell: bash
    env:
      STEADYCI_INPUT_POOL: ${{ inputs.pool }}
      STEADYCI_INPUT_ROUTES: ${{ inputs.routes }}
      STEADYCI_INPUT_DEFAULT_ROUTE: ${{ inputs.default-route }}
      STEADYCI_INPUT_TOKEN: ${{ inputs.token }}
      STEADYCI_INPUT_IDENTITY: ${{ inputs.identity }}
      STEADYCI_INPUT_RETRY_DELAYS: ${{ inputs.retry-delays }}
      STEADYCI_INPUT_REQUEST_TIMEOUT: ${{ inputs.request-timeout }}
      STEADYCI_DEFAULT_TOKEN: ${{ github.token }}
    run: source "$GITHUB_ACTION_PATH/../../scripts/find_python.sh"; exec "$python" -I "$GITHUB_ACTION_PATH/../../scripts/runner_select.py"
