# Written by tools/generate.py from the command's declaration.
name: steadyci preflight-catalog
description: Find the offers in Brev's catalog that a job would use, without creating anything.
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
  max-price:
    description: The most to pay an hour, in US dollars. Empty means three times the cheapest offer that fits.
    required: false
outputs:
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
  candidates:
    description: Every usable offer in the order of use, as a JSON list.
    value: ${{ steps.run.outputs.candidates }}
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
    name: preflight-catalog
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
      STEADYCI_INPUT_MAX_PRICE: ${{ inputs.max-price }}
    run: source "$GITHUB_ACTION_PATH/../../scripts/find_python.sh"; exec "$python" -I "$GITHUB_ACTION_PATH/../../scripts/preflight_catalog.py"
