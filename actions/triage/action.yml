# Written by tools/generate.py from the command's declaration.
name: steadyci triage
description: 'Tell whose failure each failed job is: the change''s, the base''s, a flaky test''s or an outage''s.'
branding:
  icon: anchor
  color: green
inputs:
  since:
    description: Report on the runs that began within this time, such as `14d`.
    required: false
  run-id:
    description: Explain this run, given by its id or its address.
    required: false
  log:
    description: Explain these log files, folders, or zip archives of a run's logs.
    required: false
  workflows:
    description: Only these workflow files count for `since`, a pull request, a comment and an issue.
    required: false
  summary-jobs:
    description: The names of jobs, or of `always()` steps, that only report on others. `*` matches any text.
    required: false
  rules:
    description: A file of your own rules. Empty means `.github/steadyci-rules.yml`, if it exists.
    required: false
  report:
    description: Also write the findings to this HTML file.
    required: false
  repository:
    description: '`owner/name`. Empty means the job''s own, or that of git''s remote.'
    required: false
  request-budget:
    description: The most requests to send.
    required: false
    default: '600'
  request-reserve:
    description: Stop when only this many requests of the hourly limit are left, for `runner-select` and others.
    required: false
    default: '200'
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
  pull-request:
    description: Explain what is red on this pull request, given by its number or its address.
    required: false
  base-log:
    description: 'With one `log`: the log of the same job on the base, passed or failed.'
    required: false
  history:
    description: A file that remembers other runs, so that only new ones are read. It is updated.
    required: false
  comment:
    description: Keep one comment on each pull request, which says whose its failures are.
    required: false
    default: 'false'
  identity:
    description: The login that writes steadyci's issues and comments. Change it if the token is a GitHub App's.
    required: false
    default: github-actions[bot]
  open-issue:
    description: Keep an issue open while a workflow is broken on the default branch, or `gpu-check` refuses a runner.
    required: false
    default: 'false'
outputs:
  jobs:
    description: The failed jobs, as objects with `name`, `cause` (`outage`, `change` or `unread`), `rule`, `dependency`, `evidence` (one line of the log), `line` (its number, or 0), `origin` (`outage`, `base`, `flaky`, `shared`, `change` or `unknown`), `why` (the evidence), `failures` (up to 100 lines, the new ones first) and `changed` (objects with `what`, `from` and `to`). Jobs on GitHub also have `step`, `workflow`, `run_id`, `attempt`, `url` and `passed_on_rerun`.
    value: ${{ steps.run.outputs.jobs }}
  outages:
    description: How many of them an outage failed.
    value: ${{ steps.run.outputs.outages }}
  changes:
    description: How many are real failures.
    value: ${{ steps.run.outputs.changes }}
  unread:
    description: How many had no log that could be read.
    value: ${{ steps.run.outputs.unread }}
  sampled:
    description: Whether the request budget or an outage of GitHub ended the search early.
    value: ${{ steps.run.outputs.sampled }}
  requests:
    description: How many requests were sent.
    value: ${{ steps.run.outputs.requests }}
  issue:
    description: 'With `open-issue`: the number of the newest issue that it keeps open. Empty if none is.'
    value: ${{ steps.run.outputs.issue }}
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
    name: triage
    shell: bash
    env:
      STEADYCI_INPUT_SINCE: ${{ inputs.since }}
      STEADYCI_INPUT_RUN_ID: ${{ inputs.run-id }}
      STEADYCI_INPUT_LOG: ${{ inputs.log }}
      STEADYCI_INPUT_WORKFLOWS: ${{ inputs.workflows }}
      STEADYCI_INPUT_SUMMARY_JOBS: ${{ inputs.summary-jobs }}
      STEADYCI_INPUT_RULES: ${{ inputs.rules }}
      STEADYCI_INPUT_REPORT: ${{ inputs.report }}
      STEADYCI_INPUT_REPOSITORY: ${{ inputs.repository }}
      STEADYCI_INPUT_REQUEST_BUDGET: ${{ inputs.request-budget }}
      STEADYCI_INPUT_REQUEST_RESERVE: ${{ inputs.request-reserve }}
      STEADYCI_INPUT_TOKEN: ${{ inputs.token }}
      STEADYCI_INPUT_RETRY_DELAYS: ${{ inputs.retry-delays }}
      STEADYCI_INPUT_REQUEST_TIMEOUT: ${{ inputs.request-timeout }}
      STEADYCI_INPUT_PULL_REQUEST: ${{ inputs.pull-request }}
      STEADYCI_INPUT_BASE_LOG: ${{ inputs.base-log }}
      STEADYCI_INPUT_HISTORY: ${{ inputs.history }}
      STEADYCI_INPUT_COMMENT: ${{ inputs.comment }}
      STEADYCI_INPUT_IDENTITY: ${{ inputs.identity }}
      STEADYCI_INPUT_OPEN_ISSUE: ${{ inputs.open-issue }}
      STEADYCI_DEFAULT_TOKEN: ${{ github.token }}
    run: source "$GITHUB_ACTION_PATH/../../scripts/find_python.sh"; exec "$python" -I "$GITHUB_ACTION_PATH/../../scripts/triage.py"
