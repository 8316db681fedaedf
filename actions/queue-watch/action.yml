# Written by tools/generate.py from the command's declaration.
name: steadyci queue-watch
description: Find runner labels that have stopped taking jobs, move their traffic, and keep the incident issue.
branding:
  icon: anchor
  color: green
inputs:
  routes:
    description: The routes file.
    required: false
    default: .github/runner-routes.yml
  stall-after:
    description: How long a job may wait with none starting. Keep it over twice the time that a new runner needs. A pool in the routes file can have its own.
    required: false
    default: 10m
  block-label:
    description: A label that the incident carries while a pool has no healthy route.
    required: false
  drain:
    description: Routes to take traffic off, until they are restored. No scan is made.
    required: false
  restore:
    description: Stalled or drained routes to give traffic again. No scan is made.
    required: false
  request-budget:
    description: The most requests to send in a scan, and with `stay` in five minutes on average.
    required: false
    default: '30'
  request-reserve:
    description: Stop when only this many requests of the hourly limit are left, for `runner-select` and others.
    required: false
    default: '200'
  identity:
    description: The login that writes steadyci's issues and comments. Change it if the token is a GitHub App's.
    required: false
    default: github-actions[bot]
  dry-run:
    description: Say what would be done, and change nothing.
    required: false
    default: 'false'
  token:
    description: A GitHub token. Empty means the variable `GITHUB_TOKEN`, then `github.token`.
    required: false
  retry-delays:
    description: Waits between attempts, or `none` for one attempt.
    required: false
    default: 2,10,30
  request-timeout:
    description: Limit for one request.
    required: false
    default: 30s
  stay:
    description: For how long to keep polling in this job while there is something to wait for. 0 means one scan.
    required: false
    default: '0'
  workflows:
    description: 'With `stay`: the workflow files whose runs may still queue a job on a route. Empty means all.'
    required: false
  send-canaries:
    description: Set it to false if no canary job follows this one.
    required: false
    default: 'true'
outputs:
  stalled:
    description: The routes that are stalled or lose their jobs, as a JSON list.
    value: ${{ steps.run.outputs.stalled }}
  drained:
    description: The routes that a person drained.
    value: ${{ steps.run.outputs.drained }}
  incident_url:
    description: The incident that is open, or that this scan closed.
    value: ${{ steps.run.outputs.incident_url }}
  canaries:
    description: The `runs-on` values that need a canary job now, for a matrix.
    value: ${{ steps.run.outputs.canaries }}
  has_canaries:
    description: Whether there are any.
    value: ${{ steps.run.outputs.has_canaries }}
  queues:
    description: Each label's `condition`, `waiting`, `oldest_wait` (seconds), `running`, `last_start`.
    value: ${{ steps.run.outputs.queues }}
  sampled:
    description: Whether some live runs were not read.
    value: ${{ steps.run.outputs.sampled }}
  requests:
    description: How many requests were sent.
    value: ${{ steps.run.outputs.requests }}
  spilled:
    description: The routes that get no new jobs because their queue is past `spill-after`.
    value: ${{ steps.run.outputs.spilled }}
  unfinished:
    description: 'With `stay`: whether it ended while a job was queued or still to be queued.'
    value: ${{ steps.run.outputs.unfinished }}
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
    name: queue-watch
    shell: bash
    env:
      STEADYCI_INPUT_ROUTES: ${{ inputs.routes }}
      STEADYCI_INPUT_STALL_AFTER: ${{ inputs.stall-after }}
      STEADYCI_INPUT_BLOCK_LABEL: ${{ inputs.block-label }}
      STEADYCI_INPUT_DRAIN: ${{ inputs.drain }}
      STEADYCI_INPUT_RESTORE: ${{ inputs.restore }}
      STEADYCI_INPUT_REQUEST_BUDGET: ${{ inputs.request-budget }}
      STEADYCI_INPUT_REQUEST_RESERVE: ${{ inputs.request-reserve }}
      STEADYCI_INPUT_IDENTITY: ${{ inputs.identity }}
      STEADYCI_INPUT_DRY_RUN: ${{ inputs.dry-run }}
      STEADYCI_INPUT_TOKEN: ${{ inputs.token }}
      STEADYCI_INPUT_RETRY_DELAYS: ${{ inputs.retry-delays }}
      STEADYCI_INPUT_REQUEST_TIMEOUT: ${{ inputs.request-timeout }}
      STEADYCI_INPUT_STAY: ${{ inputs.stay }}
      STEADYCI_INPUT_WORKFLOWS: ${{ inputs.workflows }}
      STEADYCI_INPUT_SEND_CANARIES: ${{ inputs.send-canaries }}
      STEADYCI_DEFAULT_TOKEN: ${{ github.token }}
    run: source "$GITHUB_ACTION_PATH/../../scripts/find_python.sh"; exec "$python" -I "$GITHUB_ACTION_PATH/../../scripts/queue_watch.py"
