# Written by tools/generate.py from the command's declaration.
name: steadyci kwok-profile
description: Turn a real node into a node profile.
branding:
  icon: anchor
  color: green
inputs:
  node:
    description: A file that holds `kubectl get node -o json`, or `-o yaml`.
    required: true
  node-name:
    description: Which node to take, when the file holds several.
    required: false
  service:
    description: The service that recipes name, such as `eks`.
    required: true
  accelerator:
    description: The accelerator that recipes name, such as `h100`. Empty makes a system profile.
    required: false
  gpu-product:
    description: In place of the node's label `nvidia.com/gpu.product`.
    required: false
  gpu-memory:
    description: MiB on each GPU, in place of `nvidia.com/gpu.memory`.
    required: false
  output:
    description: Where to write the profile. Empty prints it.
    required: false
outputs:
  profile:
    description: The profile, as a JSON object.
    value: ${{ steps.run.outputs.profile }}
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
    name: kwok-profile
    shell: bash
    env:
      STEADYCI_INPUT_NODE: ${{ inputs.node }}
      STEADYCI_INPUT_NODE_NAME: ${{ inputs.node-name }}
      STEADYCI_INPUT_SERVICE: ${{ inputs.service }}
      STEADYCI_INPUT_ACCELERATOR: ${{ inputs.accelerator }}
      STEADYCI_INPUT_GPU_PRODUCT: ${{ inputs.gpu-product }}
      STEADYCI_INPUT_GPU_MEMORY: ${{ inputs.gpu-memory }}
      STEADYCI_INPUT_OUTPUT: ${{ inputs.output }}
    run: source "$GITHUB_ACTION_PATH/../../scripts/find_python.sh"; exec "$python" -I "$GITHUB_ACTION_PATH/../../scripts/kwok_profile.py"
