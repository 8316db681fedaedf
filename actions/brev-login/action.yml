# Written by tools/generate.py from the command's declaration.
name: steadyci brev-login
description: Check a Brev API key, through short outages, and hand it to the job's later steps.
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
  export:
    description: Set `BREV_API_KEY` for the job's later steps.
    required: false
    default: 'true'
  install-cli:
    description: Put Brev's CLI on the job's PATH.
    required: false
    default: 'false'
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
outputs:
  org_id:
    description: The id of the key's organization.
    value: ${{ steps.run.outputs.org_id }}
  org_name:
    description: Its name.
    value: ${{ steps.run.outputs.org_name }}
  attempts:
    description: How many times the key was tried.
    value: ${{ steps.run.outputs.attempts }}
  cli_path:
    description: Where `install-cli` put `brev`.
    value: ${{ steps.run.outputs.cli_path }}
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
    name: brev-login
    shell: bash
    env:
      STEADYCI_INPUT_API_KEY: ${{ inputs.api-key }}
      STEADYCI_INPUT_ORG: ${{ inputs.org }}
      STEADYCI_INPUT_RETRY_DELAYS: ${{ inputs.retry-delays }}
      STEADYCI_INPUT_DEADLINE: ${{ inputs.deadline }}
      STEADYCI_INPUT_REQUEST_TIMEOUT: ${{ inputs.request-timeout }}
      STEADYCI_INPUT_EXPORT: ${{ inputs.export }}
      STEADYCI_INPUT_INSTALL_CLI: ${{ inputs.install-cli }}
      STEADYCI_INPUT_CLI_VERSION: ${{ inputs.cli-version }}
      STEADYCI_INPUT_CLI_SHA256: ${{ inputs.cli-sha256 }}
      STEADYCI_INPUT_CLI_URL: ${{ inputs.cli-url }}
    run: source "$GITHUB_ACTION_PATH/../../scripts/find_python.sh"; exec "$python" -I "$GITHUB_ACTION_PATH/../../scripts/brev_login.py"
