# Written by tools/generate.py from the command's declaration.
name: steadyci kwok-select
description: Pick the system and GPU node profiles that fit a recipe, by their labels.
branding:
  icon: anchor
  color: green
inputs:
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
outputs:
  system_profile:
    description: The system nodes' profile, relative to its profiles folder.
    value: ${{ steps.run.outputs.system_profile }}
  gpu_profile:
    description: The GPU nodes' profile, likewise.
    value: ${{ steps.run.outputs.gpu_profile }}
  system_profile_path:
    description: A path that opens the system profile, whichever folder it came from.
    value: ${{ steps.run.outputs.system_profile_path }}
  gpu_profile_path:
    description: The same for the GPU profile.
    value: ${{ steps.run.outputs.gpu_profile_path }}
  service:
    description: The service, with the default applied.
    value: ${{ steps.run.outputs.service }}
  accelerator:
    description: The accelerator, with the default applied.
    value: ${{ steps.run.outputs.accelerator }}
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
    name: kwok-select
    shell: bash
    env:
      STEADYCI_INPUT_RECIPE: ${{ inputs.recipe }}
      STEADYCI_INPUT_SERVICE: ${{ inputs.service }}
      STEADYCI_INPUT_ACCELERATOR: ${{ inputs.accelerator }}
      STEADYCI_INPUT_ROOT: ${{ inputs.root }}
      STEADYCI_INPUT_RECIPES_DIR: ${{ inputs.recipes-dir }}
      STEADYCI_INPUT_PROFILES: ${{ inputs.profiles }}
      STEADYCI_INPUT_UNSUPPORTED_SERVICES: ${{ inputs.unsupported-services }}
      STEADYCI_INPUT_DEFAULT_SERVICE: ${{ inputs.default-service }}
      STEADYCI_INPUT_DEFAULT_ACCELERATOR: ${{ inputs.default-accelerator }}
    run: source "$GITHUB_ACTION_PATH/../../scripts/find_python.sh"; exec "$python" -I "$GITHUB_ACTION_PATH/../../scripts/kwok_select.py"
