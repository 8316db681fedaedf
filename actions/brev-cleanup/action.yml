# Written by tools/generate.py from the command's declaration.
name: steadyci brev-cleanup
description: Delete Brev machines by lease, by name or in a sweep, and wait until they are seen gone.
branding:
  icon: anchor
  color: green
inputs:
  api-key:
    description: A Brev API key. Empty means the variable `BREV_API_KEY`.
    required: false
  org:
    description: The organization, by id or name, that the key must belong to.
    required: false
  lease-file:
    description: The output `lease_file` of `brev-provision`.
    required: false
  name:
    description: A list of machines' names. It stands in for a lost lease.
    required: false
  sweep:
    description: Delete this repository's machines that are past their `max-age` or whose run has ended.
    required: false
    default: 'false'
  token:
    description: A GitHub token. Empty means the variable `GITHUB_TOKEN`, then `github.token`.
    required: false
  dry-run:
    description: Say what would be done, and change nothing.
    required: false
    default: 'false'
  retry-delays:
    description: Waits between attempts, or `none` for one attempt.
    required: false
    default: 5,10,20,40,60
  deadline:
    description: How long to try to see them gone.
    required: false
    default: 10m
  request-timeout:
    description: Limit for one request.
    required: false
    default: 30s
outputs:
  deleted:
    description: Names of the machines that were deleted and seen gone, as a JSON list.
    value: ${{ steps.run.outputs.deleted }}
  remaining:
    description: Names of those that may still be running, as a JSON list.
    value: ${{ steps.run.outputs.remaining }}
  kept:
    description: The machines that a sweep or `keep-on-failure` left, as a JSON list.
    value: ${{ steps.run.outputs.kept }}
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
    name: brev-cleanup
    shell: bash
    env:
      STEADYCI_INPUT_API_KEY: ${{ inputs.api-key }}
      STEADYCI_INPUT_ORG: ${{ inputs.org }}
      STEADYCI_INPUT_LEASE_FILE: ${{ inputs.lease-file }}
      STEADYCI_INPUT_NAME: ${{ inputs.name }}
      STEADYCI_INPUT_SWEEP: ${{ inputs.sweep }}
      STEADYCI_INPUT_TOKEN: ${{ inputs.token }}
      STEADYCI_INPUT_DRY_RUN: ${{ inputs.dry-run }}
      STEADYCI_INPUT_RETRY_DELAYS: ${{ inputs.retry-delays }}
      STEADYCI_INPUT_DEADLINE: ${{ inputs.deadline }}
      STEADYCI_INPUT_REQUEST_TIMEOUT: ${{ inputs.request-timeout }}
      STEADYCI_DEFAULT_TOKEN: ${{ github.token }}
    run: source "$GITHUB_ACTION_PATH/../../scripts/find_python.sh"; exec "$python" -I "$GITHUB_ACTION_PATH/../../scripts/brev_cleanup.py"
