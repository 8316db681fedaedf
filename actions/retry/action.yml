# Written by tools/generate.py from the command's declaration.
name: steadyci retry
description: Run a script, and repeat it only after an outage.
branding:
  icon: anchor
  color: green
inputs:
  run:
    description: The script, which runs under `bash -e -o pipefail`.
    required: true
  retry-delays:
    description: Waits between attempts, or `none` for one attempt.
    required: false
    default: 10,30,90
  timeout:
    description: One attempt is ended after this, and fails.
    required: false
    default: 6h
  deadline:
    description: No attempt starts later than this after the first.
    required: false
    default: 6h
  retry-on:
    description: A list of `outage` and `timeout`, which includes `silence`; or `any` to repeat real failures too.
    required: false
    default: outage
  rules:
    description: A file of your own rules. Empty means `.github/steadyci-rules.yml`, if it exists.
    required: false
  working-directory:
    description: The folder that the script starts in.
    required: false
    default: .
  silence:
    description: An attempt that prints nothing for this long is ended, as at a timeout.
    required: false
  between:
    description: A script that runs before each further attempt, to clean up.
    required: false
  min-tests:
    description: The script fails if fewer tests pass. Empty means that it fails if tests were skipped and none passed. `0` switches the check off.
    required: false
  shell:
    description: '`plain`, or `login` to load the variables and functions of a person''s login, such as conda''s.'
    required: false
    default: plain
outputs:
  exit_code:
    description: The last attempt's own exit code. Empty if it never ended.
    value: ${{ steps.run.outputs.exit_code }}
  attempts:
    description: How many attempts were started.
    value: ${{ steps.run.outputs.attempts }}
  rule:
    description: The rule that explains the last attempt that failed. Empty if none failed.
    value: ${{ steps.run.outputs.rule }}
  outputs:
    description: What the last attempt wrote to `$GITHUB_OUTPUT`, as a JSON object.
    value: ${{ steps.run.outputs.outputs }}
  tests:
    description: The counts in the test runners' summaries, as an object with `passed`, `failed` and `skipped`. Empty if there was no summary.
    value: ${{ steps.run.outputs.tests }}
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
    name: retry
    shell: bash
    env:
      STEADYCI_INPUT_RUN: ${{ inputs.run }}
      STEADYCI_INPUT_RETRY_DELAYS: ${{ inputs.retry-delays }}
      STEADYCI_INPUT_TIMEOUT: ${{ inputs.timeout }}
      STEADYCI_INPUT_DEADLINE: ${{ inputs.deadline }}
      STEADYCI_INPUT_RETRY_ON: ${{ inputs.retry-on }}
      STEADYCI_INPUT_RULES: ${{ inputs.rules }}
      STEADYCI_INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
      STEADYCI_INPUT_SILENCE: ${{ inputs.silence }}
      STEADYCI_INPUT_BETWEEN: ${{ inputs.between }}
      STEADYCI_INPUT_MIN_TESTS: ${{ inputs.min-tests }}
      STEADYCI_INPUT_SHELL: ${{ inputs.shell }}
    run: source "$GITHUB_ACTION_PATH/../../scripts/find_python.sh"; exec "$python" -I "$GITHUB_ACTION_PATH/../../scripts/retry.py"
