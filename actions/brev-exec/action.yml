# Written by tools/generate.py from the command's declaration.
name: steadyci brev-exec
description: Run a script on a rented machine, once, and stream its log through outages.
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
    description: The output `name` of `brev-provision`, for another job.
    required: false
  run:
    description: The script, which runs under `bash -e -o pipefail`.
    required: true
  upload:
    description: A list of files, folders or globs to copy to the machine. `!path` excludes.
    required: false
  download:
    description: A list of files, folders or globs to copy back, after a failure too. `!path` excludes.
    required: false
  download-to:
    description: The folder that downloads go in.
    required: false
    default: .
  on-missing:
    description: 'When a script passes but a download matches nothing: `fail` or `warn`.'
    required: false
    default: fail
  env:
    description: 'The script''s variables: `NAME=value` lines, or names of variables that are set.'
    required: false
  timeout:
    description: The script is ended after this, which includes `setup` and the container's pull.
    required: false
    default: 6h
  setup:
    description: A script that runs before `run`, and is repeated after an outage.
    required: false
  shell:
    description: '`plain`, or `login` to load the variables and functions of a person''s login, such as conda''s.'
    required: false
    default: plain
  triage:
    description: If the log of `run` shows that an outage ended it, the verdict is `unavailable`.
    required: false
    default: 'false'
  rules:
    description: A file of your own rules. Empty means `.github/steadyci-rules.yml`, if it exists.
    required: false
  container:
    description: An image to run `setup` and `run` in, with all GPUs.
    required: false
  container-options:
    description: More options for `docker run`.
    required: false
  registry-login:
    description: '`user:password` for the registry of `container`. Empty means the variable `STEADYCI_REGISTRY_LOGIN`.'
    required: false
  min-tests:
    description: The script fails if fewer tests pass. Empty means that it fails if tests were skipped and none passed. `0` switches the check off.
    required: false
  retry-delays:
    description: Waits between attempts, or `none` for one attempt.
    required: false
    default: 30,60,90,120
  deadline:
    description: How long to keep trying Brev, or to wait for a machine. It starts anew for each machine and each lost SSH connection, and it does not limit your script or the cleanup.
    required: false
    default: 30m
  request-timeout:
    description: Limit for one request.
    required: false
    default: 30s
  cli-version:
    description: Release of Brev's CLI.
    required: false
    default: 0.6.335
  cli-sha256:
    description: Checksum of its archive. Built in for the default release on Linux.
    required: false
  cli-url:
    description: A mirror's address for that archive.
    required: false
  cli-path:
    description: A `brev` of your own, 0.6.335 or later, in place of the download.
    required: false
  gpu-check:
    description: Check the machine's GPUs, before and after the scripts.
    required: false
    default: 'true'
outputs:
  exit_code:
    description: The script's own exit code. Empty if it never ended.
    value: ${{ steps.run.outputs.exit_code }}
  out_of_memory:
    description: Whether a process was killed for lack of memory while it ran.
    value: ${{ steps.run.outputs.out_of_memory }}
  outputs:
    description: What the scripts wrote to `$GITHUB_OUTPUT`, as a JSON object.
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
    name: brev-exec
    shell: bash
    env:
      STEADYCI_INPUT_API_KEY: ${{ inputs.api-key }}
      STEADYCI_INPUT_ORG: ${{ inputs.org }}
      STEADYCI_INPUT_LEASE_FILE: ${{ inputs.lease-file }}
      STEADYCI_INPUT_NAME: ${{ inputs.name }}
      STEADYCI_INPUT_RUN: ${{ inputs.run }}
      STEADYCI_INPUT_UPLOAD: ${{ inputs.upload }}
      STEADYCI_INPUT_DOWNLOAD: ${{ inputs.download }}
      STEADYCI_INPUT_DOWNLOAD_TO: ${{ inputs.download-to }}
      STEADYCI_INPUT_ON_MISSING: ${{ inputs.on-missing }}
      STEADYCI_INPUT_ENV: ${{ inputs.env }}
      STEADYCI_INPUT_TIMEOUT: ${{ inputs.timeout }}
      STEADYCI_INPUT_SETUP: ${{ inputs.setup }}
      STEADYCI_INPUT_SHELL: ${{ inputs.shell }}
      STEADYCI_INPUT_TRIAGE: ${{ inputs.triage }}
      STEADYCI_INPUT_RULES: ${{ inputs.rules }}
      STEADYCI_INPUT_CONTAINER: ${{ inputs.container }}
      STEADYCI_INPUT_CONTAINER_OPTIONS: ${{ inputs.container-options }}
      STEADYCI_INPUT_REGISTRY_LOGIN: ${{ inputs.registry-login }}
      STEADYCI_INPUT_MIN_TESTS: ${{ inputs.min-tests }}
      STEADYCI_INPUT_RETRY_DELAYS: ${{ inputs.retry-delays }}
      STEADYCI_INPUT_DEADLINE: ${{ inputs.deadline }}
      STEADYCI_INPUT_REQUEST_TIMEOUT: ${{ inputs.request-timeout }}
      STEADYCI_INPUT_CLI_VERSION: ${{ inputs.cli-version }}
      STEADYCI_INPUT_CLI_SHA256: ${{ inputs.cli-sha256 }}
      STEADYCI_INPUT_CLI_URL: ${{ inputs.cli-url }}
      STEADYCI_INPUT_CLI_PATH: ${{ inputs.cli-path }}
      STEADYCI_INPUT_GPU_CHECK: ${{ inputs.gpu-check }}
    run: source "$GITHUB_ACTION_PATH/../../scripts/find_python.sh"; exec "$python" -I "$GITHUB_ACTION_PATH/../../scripts/brev_exec.py"
