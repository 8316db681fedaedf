# Written by tools/generate.py from the command's declaration.
name: steadyci gate
description: 'The one required check: every needed job succeeded, and every planned test reported a pass.'
branding:
  icon: anchor
  color: green
inputs:
  needs:
    description: '`toJSON(needs)`. Leave out large outputs: only each job''s `result`, `verdict` and `reason` are read.'
    required: true
  allowed-skips:
    description: 'Jobs that may be skipped: a list, or `toJSON(needs)` for all.'
    required: false
  allowed-failures:
    description: Jobs that may fail.
    required: false
  plan-file:
    description: The plan from `kwok-classify`. Each pair in it must have passed.
    required: false
  results:
    description: The folder that holds `kwok-test`'s result files, at any depth.
    required: false
  block-label:
    description: 'An open issue with this label blocks the merge. Needs `issues: read`.'
    required: false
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
outputs:
  missing:
    description: The planned pairs with no result, as a JSON list of `{recipe, deployer}`.
    value: ${{ steps.run.outputs.missing }}
  blocked_by:
    description: The addresses of the open issues that block the merge, as a JSON list.
    value: ${{ steps.run.outputs.blocked_by }}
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
    name: gate
    shell: bash
    env:
      STEADYCI_INPUT_NEEDS: ${{ inputs.needs }}
      STEADYCI_INPUT_ALLOWED_SKIPS: ${{ inputs.allowed-skips }}
      STEADYCI_INPUT_ALLOWED_FAILURES: ${{ inputs.allowed-failures }}
      STEADYCI_INPUT_PLAN_FILE: ${{ inputs.plan-file }}
      STEADYCI_INPUT_RESULTS: ${{ inputs.results }}
      STEADYCI_INPUT_BLOCK_LABEL: ${{ inputs.block-label }}
      STEADYCI_INPUT_TOKEN: ${{ inputs.token }}
      STEADYCI_INPUT_RETRY_DELAYS: ${{ inputs.retry-delays }}
      STEADYCI_INPUT_REQUEST_TIMEOUT: ${{ inputs.request-timeout }}
      STEADYCI_DEFAULT_TOKEN: ${{ github.token }}
    run: source "$GITHUB_ACTION_PATH/../../scripts/find_python.sh"; exec "$python" -I "$GITHUB_ACTION_PATH/../../scripts/gate.py"
