# Written by tools/generate.py from the command's declaration.
name: steadyci run-rescue
description: Re-run only the runs that an outage failed or a stalled label holds, and delete leftover Brev machines.
branding:
  icon: anchor
  color: green
inputs:
  workflows:
    description: The workflow files whose runs may be re-run.
    required: true
  run-id:
    description: Look only at this run, as when it has just ended.
    required: false
  routes:
    description: The routes file.
    required: false
    default: .github/runner-routes.yml
  api-key:
    description: A Brev API key. Empty means the variable `BREV_API_KEY`.
    required: false
  max-attempts:
    description: No run is taken past this attempt.
    required: false
    default: '3'
  max-wait:
    description: How long a failed run may wait.
    required: false
    default: 72h
  rerun-delays:
    description: 'Where there is no probe: the wait after each failed attempt. The last one repeats.'
    required: false
    default: 2m,45m,4h
  rerun-all-jobs:
    description: After an outage, repeat the jobs that passed too.
    required: false
    default: 'false'
  batch-size:
    description: How many runs are re-run at a time.
    required: false
    default: '5'
  batch-pause:
    description: The pause before the next probe and batch.
    required: false
    default: 30s
  request-budget:
    description: The most requests to send in a scan, and with `stay` in five minutes on average. Empty means 60, or half of that beside a routes file.
    required: false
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
  triage:
    description: Also re-run, at most twice, when the logs show an outage, a runner was lost, or unrelated changes share a failure that holds no failed test, compiler or lint error.
    required: false
    default: 'false'
  rules:
    description: 'With `triage`: a file of your own rules, which is read from the default branch. Empty means `.github/steadyci-rules.yml`, if it exists.'
    required: false
  summary-jobs:
    description: The names of jobs, or of `always()` steps, that only report on others. `*` matches any text.
    required: false
  comment:
    description: Keep one comment on the pull request, which says what was down and when the run is repeated.
    required: false
    default: 'false'
  stay:
    description: For how long to keep polling in this job while there is something to wait for. 0 means one scan.
    required: false
    default: '0'
  rerun-flaky:
    description: Also re-run, once, a run whose other failures trusted runs have shown to be flaky.
    required: false
    default: 'false'
  history:
    description: A file that remembers other runs, so that only new ones are read. It is updated.
    required: false
outputs:
  rerun:
    description: The ids of the runs that were re-run, as a JSON list.
    value: ${{ steps.run.outputs.rerun }}
  waiting:
    description: Those that a later scan will take up.
    value: ${{ steps.run.outputs.waiting }}
  left:
    description: Those that are left alone.
    value: ${{ steps.run.outputs.left }}
  runs:
    description: All of them, as objects with `run_id`, `outcome`, `why` (a fixed word) and `reason`.
    value: ${{ steps.run.outputs.runs }}
  sampled:
    description: Whether the request budget or the reserve ended the scan early.
    value: ${{ steps.run.outputs.sampled }}
  requests:
    description: How many requests were sent.
    value: ${{ steps.run.outputs.requests }}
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
    name: run-rescue
    shell: bash
    env:
      STEADYCI_INPUT_WORKFLOWS: ${{ inputs.workflows }}
      STEADYCI_INPUT_RUN_ID: ${{ inputs.run-id }}
      STEADYCI_INPUT_ROUTES: ${{ inputs.routes }}
      STEADYCI_INPUT_API_KEY: ${{ inputs.api-key }}
      STEADYCI_INPUT_MAX_ATTEMPTS: ${{ inputs.max-attempts }}
      STEADYCI_INPUT_MAX_WAIT: ${{ inputs.max-wait }}
      STEADYCI_INPUT_RERUN_DELAYS: ${{ inputs.rerun-delays }}
      STEADYCI_INPUT_RERUN_ALL_JOBS: ${{ inputs.rerun-all-jobs }}
      STEADYCI_INPUT_BATCH_SIZE: ${{ inputs.batch-size }}
      STEADYCI_INPUT_BATCH_PAUSE: ${{ inputs.batch-pause }}
      STEADYCI_INPUT_REQUEST_BUDGET: ${{ inputs.request-budget }}
      STEADYCI_INPUT_REQUEST_RESERVE: ${{ inputs.request-reserve }}
      STEADYCI_INPUT_IDENTITY: ${{ inputs.identity }}
      STEADYCI_INPUT_DRY_RUN: ${{ inputs.dry-run }}
      STEADYCI_INPUT_TOKEN: ${{ inputs.token }}
      STEADYCI_INPUT_RETRY_DELAYS: ${{ inputs.retry-delays }}
      STEADYCI_INPUT_REQUEST_TIMEOUT: ${{ inputs.request-timeout }}
      STEADYCI_INPUT_TRIAGE: ${{ inputs.triage }}
      STEADYCI_INPUT_RULES: ${{ inputs.rules }}
      STEADYCI_INPUT_SUMMARY_JOBS: ${{ inputs.summary-jobs }}
      STEADYCI_INPUT_COMMENT: ${{ inputs.comment }}
      STEADYCI_INPUT_STAY: ${{ inputs.stay }}
      STEADYCI_INPUT_RERUN_FLAKY: ${{ inputs.rerun-flaky }}
      STEADYCI_INPUT_HISTORY: ${{ inputs.history }}
      STEADYCI_DEFAULT_TOKEN: ${{ github.token }}
    run: source "$GITHUB_ACTION_PATH/../../scripts/find_python.sh"; exec "$python" -I "$GITHUB_ACTION_PATH/../../scripts/run_rescue.py"
