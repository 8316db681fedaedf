# Written by tools/generate.py from the command's declaration.
name: steadyci kwok-nodes
description: Render a recipe's simulated nodes from its two profiles, and create them in a cluster.
branding:
  icon: anchor
  color: green
inputs:
  output:
    description: A YAML file to write the nodes to.
    required: false
  kubeconfig:
    description: A kubeconfig file. The nodes are created in its cluster, in place of those that steadyci made before.
    required: false
  recipe:
    description: 'A recipe''s name: its overlay''s file name, without the extension.'
    required: false
  service:
    description: A service, such as `eks`, in place of `recipe`.
    required: false
  accelerator:
    description: An accelerator, such as `h100`, to go with `service`.
    required: false
  root:
    description: The folder that the other folders are relative to.
    required: false
    default: .
  recipes-dir:
    description: Holds `overlays` and `mixins`.
    required: false
    default: recipes
  profiles:
    description: Folders of node profiles; for each role the first with a match wins. `builtin` is the set we ship.
    required: false
    default: kwok/profiles
  unsupported-services:
    description: Services that are never simulated, or `none`.
    required: false
    default: ocp
  default-service:
    description: For a single recipe, named to `kwok-select`, `kwok-nodes` or `kwok-test`, that sets no service.
    required: false
    default: eks
  default-accelerator:
    description: For a recipe that sets none.
    required: false
    default: h100
  system-nodes:
    description: How many system nodes to make.
    required: false
    default: '2'
  gpu-nodes:
    description: How many GPU nodes to make.
    required: false
    default: '4'
  retry-delays:
    description: Waits between attempts, or `none` for one attempt.
    required: false
    default: 1,2,5
  request-timeout:
    description: Limit for one request.
    required: false
    default: 30s
outputs:
  nodes:
    description: The Node objects, as a JSON list.
    value: ${{ steps.run.outputs.nodes }}
  node_names:
    description: Their names, as a JSON list.
    value: ${{ steps.run.outputs.node_names }}
  system_profile:
    description: The system nodes' profile, relative to its profiles folder.
    value: ${{ steps.run.outputs.system_profile }}
  gpu_profile:
    description: The GPU nodes' profile, likewise.
    value: ${{ steps.run.outputs.gpu_profile }}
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
    name: kwok-nodes
    shell: bash
    env:
      STEADYCI_INPUT_OUTPUT: ${{ inputs.output }}
      STEADYCI_INPUT_KUBECONFIG: ${{ inputs.kubeconfig }}
      STEADYCI_INPUT_RECIPE: ${{ inputs.recipe }}
      STEADYCI_INPUT_SERVICE: ${{ inputs.service }}
      STEADYCI_INPUT_ACCELERATOR: ${{ inputs.accelerator }}
      STEADYCI_INPUT_ROOT: ${{ inputs.root }}
      STEADYCI_INPUT_RECIPES_DIR: ${{ inputs.recipes-dir }}
      STEADYCI_INPUT_PROFILES: ${{ inputs.profiles }}
      STEADYCI_INPUT_UNSUPPORTED_SERVICES: ${{ inputs.unsupported-services }}
      STEADYCI_INPUT_DEFAULT_SERVICE: ${{ inputs.default-service }}
      STEADYCI_INPUT_DEFAULT_ACCELERATOR: ${{ inputs.default-accelerator }}
      STEADYCI_INPUT_SYSTEM_NODES: ${{ inputs.system-nodes }}
      STEADYCI_INPUT_GPU_NODES: ${{ inputs.gpu-nodes }}
      STEADYCI_INPUT_RETRY_DELAYS: ${{ inputs.retry-delays }}
      STEADYCI_INPUT_REQUEST_TIMEOUT: ${{ inputs.request-timeout }}
    run: source "$GITHUB_ACTION_PATH/../../scripts/find_python.sh"; exec "$python" -I "$GITHUB_ACTION_PATH/../../scripts/kwok_nodes.py"
