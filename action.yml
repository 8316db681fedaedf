# Written by tools/generate.py from the command's declaration.
name: steadyci
description: Run a script on a Brev GPU machine that is checked first and deleted afterwards.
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
  instance-type:
    description: Brev's name for the type, such as `g6.4xlarge`. Empty means the cheapest offer that fits.
    required: false
  provider:
    description: The provider that must offer it, such as `aws`.
    required: false
  disk-gb:
    description: The least disk, in GB.
    required: false
  min-ram-gb:
    description: The least host RAM, in GB.
    required: false
  gpu:
    description: A list of the GPU models that will do, such as `L4, L40S`.
    required: false
  gpu-count:
    description: Exactly how many GPUs. Empty means any number.
    required: false
  min-vram-gb:
    description: The least memory of each GPU, in GB.
    required: false
  min-vcpus:
    description: The least number of vCPUs.
    required: false
  arch:
    description: '`x86_64` or `arm64`. Without `instance-type`, empty means `x86_64`.'
    required: false
  fallback:
    description: A list of `type@provider`, tried in order when the first choice is missing or has no capacity.
    required: false
  on-duplicate:
    description: 'When a type is listed several times: `retry` or `cheapest`.'
    required: false
    default: retry
  retry-delays:
    description: Waits between attempts, or `none` for one attempt.
    required: false
    default: 60,120,180
  deadline:
    description: How long to keep trying Brev, or to wait for a machine. It starts anew for each machine and each lost SSH connection, and it does not limit your script or the cleanup.
    required: false
    default: 30m
  request-timeout:
    description: Limit for one request.
    required: false
    default: 30s
  name-prefix:
    description: How the machine's name starts.
    required: false
    default: ci
  max-age:
    description: After this, any sweep deletes the machine.
    required: false
    default: 7h
  max-price:
    description: The most to pay an hour, in US dollars. Empty means three times the cheapest offer that fits.
    required: false
  max-machines:
    description: How many machines may be made, one after another, to get one that works.
    required: false
    default: '1'
  keep-on-failure:
    description: After a script fails, keep the machine this long after the run, up to 48h.
    required: false
  lease-file:
    description: Where to write the lease. Empty means a new private file.
    required: false
  cleanup-deadline:
    description: How long to try to see the machine gone.
    required: false
    default: 10m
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
  cost:
    description: The list price of the machines' time in US dollars. Empty if Brev gives no price.
    value: ${{ steps.run.outputs.cost }}
  kept:
    description: The name of the machine that `keep-on-failure` kept, in a JSON list.
    value: ${{ steps.run.outputs.kept }}
  lease_file:
    description: The lease, for `brev-exec` and `brev-cleanup`.
    value: ${{ steps.run.outputs.lease_file }}
  instance_id:
    description: Brev's id for the machine.
    value: ${{ steps.run.outputs.instance_id }}
  name:
    description: The machine's name. It is set before each machine is asked for.
    value: ${{ steps.run.outputs.name }}
  offer:
    description: The chosen offer, as a JSON object.
    value: ${{ steps.run.outputs.offer }}
  instance_type:
    description: Its instance type.
    value: ${{ steps.run.outputs.instance_type }}
  provider:
    description: Its provider.
    value: ${{ steps.run.outputs.provider }}
  gpu:
    description: Its GPU model.
    value: ${{ steps.run.outputs.gpu }}
  price_per_hour:
    description: Its price in US dollars, without the disk. Empty if Brev gives none.
    value: ${{ steps.run.outputs.price_per_hour }}
  substituted:
    description: Whether it came from `fallback`.
    value: ${{ steps.run.outputs.substituted }}
  attempts:
    description: One, plus each retry of the organization check or the search.
    value: ${{ steps.run.outputs.attempts }}
  deleted:
    description: Names of the machines that were deleted and seen gone, as a JSON list.
    value: ${{ steps.last.outputs.deleted || steps.run.outputs.deleted }}
  remaining:
    description: Names of those that may still be running, as a JSON list.
    value: ${{ steps.last.outputs.remaining || steps.run.outputs.remaining }}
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
    name: brev-run
    shell: bash
    env:
      STEADYCI_INPUT_API_KEY: ${{ inputs.api-key }}
      STEADYCI_INPUT_ORG: ${{ inputs.org }}
      STEADYCI_INPUT_INSTANCE_TYPE: ${{ inputs.instance-type }}
      STEADYCI_INPUT_PROVIDER: ${{ inputs.provider }}
      STEADYCI_INPUT_DISK_GB: ${{ inputs.disk-gb }}
      STEADYCI_INPUT_MIN_RAM_GB: ${{ inputs.min-ram-gb }}
      STEADYCI_INPUT_GPU: ${{ inputs.gpu }}
      STEADYCI_INPUT_GPU_COUNT: ${{ inputs.gpu-count }}
      STEADYCI_INPUT_MIN_VRAM_GB: ${{ inputs.min-vram-gb }}
      STEADYCI_INPUT_MIN_VCPUS: ${{ inputs.min-vcpus }}
      STEADYCI_INPUT_ARCH: ${{ inputs.arch }}
      STEADYCI_INPUT_FALLBACK: ${{ inputs.fallback }}
      STEADYCI_INPUT_ON_DUPLICATE: ${{ inputs.on-duplicate }}
      STEADYCI_INPUT_RETRY_DELAYS: ${{ inputs.retry-delays }}
      STEADYCI_INPUT_DEADLINE: ${{ inputs.deadline }}
      STEADYCI_INPUT_REQUEST_TIMEOUT: ${{ inputs.request-timeout }}
      STEADYCI_INPUT_NAME_PREFIX: ${{ inputs.name-prefix }}
      STEADYCI_INPUT_MAX_AGE: ${{ inputs.max-age }}
      STEADYCI_INPUT_MAX_PRICE: ${{ inputs.max-price }}
      STEADYCI_INPUT_MAX_MACHINES: ${{ inputs.max-machines }}
      STEADYCI_INPUT_KEEP_ON_FAILURE: ${{ inputs.keep-on-failure }}
      STEADYCI_INPUT_LEASE_FILE: ${{ inputs.lease-file }}
      STEADYCI_INPUT_CLEANUP_DEADLINE: ${{ inputs.cleanup-deadline }}
      STEADYCI_INPUT_CLI_VERSION: ${{ inputs.cli-version }}
      STEADYCI_INPUT_CLI_SHA256: ${{ inputs.cli-sha256 }}
      STEADYCI_INPUT_CLI_URL: ${{ inputs.cli-url }}
      STEADYCI_INPUT_CLI_PATH: ${{ inputs.cli-path }}
      STEADYCI_INPUT_GPU_CHECK: ${{ inputs.gpu-check }}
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
    run: source "$GITHUB_ACTION_PATH/scripts/find_python.sh"; exec "$python" -I "$GITHUB_ACTION_PATH/scripts/brev_run.py"
  - if: always() && steps.run.outputs.name != '' && steps.run.outputs.deleted == ''
    id: last
    name: brev-cleanup
    shell: bash
    env:
      STEADYCI_INPUT_API_KEY: ${{ inputs.api-key }}
      STEADYCI_INPUT_ORG: ${{ inputs.org }}
      STEADYCI_INPUT_LEASE_FILE: ${{ steps.run.outputs.lease_file }}
      STEADYCI_INPUT_NAME: ${{ steps.run.outputs.name }}
      STEADYCI_INPUT_DEADLINE: ${{ inputs.cleanup-deadline }}
      STEADYCI_INPUT_REQUEST_TIMEOUT: ${{ inputs.request-timeout }}
      STEADYCI_ONLY_OUTPUTS: deleted,remaining
    run: source "$GITHUB_ACTION_PATH/scripts/find_python.sh"; exec "$python" -I "$GITHUB_ACTION_PATH/scripts/brev_cleanup.py"
