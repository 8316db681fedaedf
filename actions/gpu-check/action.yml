# Written by tools/generate.py from the command's declaration.
name: steadyci gpu-check
description: Check that this job's NVIDIA GPUs are there, work and are free.
branding:
  icon: anchor
  color: green
inputs:
  gpu:
    description: A list of models, such as `L4, L40S`. Each of the job's GPUs must be one of them.
    required: false
  gpu-count:
    description: How many GPUs there must be. Empty means at least one.
    required: false
  wait:
    description: How long to wait for the driver, CUDA, free memory and free disk. By default only a full GPU is waited for, for 1 minute.
    required: false
    default: 0s
  min-free-vram:
    description: 'What must be free on each of the job''s GPUs: a share such as `90%`, or a size such as `20Gi`. Empty means a tenth, counting what this job holds itself. `0%` switches the check off.'
    required: false
  min-free-disk:
    description: The space that must be free on the workspace's disk, such as `50Gi`. Empty means `50Mi`.
    required: false
  end-leftovers:
    description: End the processes that this runner's earlier jobs left on the job's GPUs.
    required: false
    default: 'false'
outputs:
  gpus:
    description: The machine's GPUs, as a JSON list of objects with `name`, `address` and `memory_mib`.
    value: ${{ steps.run.outputs.gpus }}
  driver:
    description: The version of NVIDIA's driver.
    value: ${{ steps.run.outputs.driver }}
  leftovers:
    description: The processes that were ended, as a JSON list of objects with `pid`, `name` and `run_id`.
    value: ${{ steps.run.outputs.leftovers }}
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
    name: gpu-check
    shell: bash
    env:
      STEADYCI_INPUT_GPU: ${{ inputs.gpu }}
      STEADYCI_INPUT_GPU_COUNT: ${{ inputs.gpu-count }}
      STEADYCI_INPUT_WAIT: ${{ inputs.wait }}
      STEADYCI_INPUT_MIN_FREE_VRAM: ${{ inputs.min-free-vram }}
      STEADYCI_INPUT_MIN_FREE_DISK: ${{ inputs.min-free-disk }}
      STEADYCI_INPUT_END_LEFTOVERS: ${{ inputs.end-leftovers }}
    run: source "$GITHUB_ACTION_PATH/../../scripts/find_python.sh"; exec "$python" -I "$GITHUB_ACTION_PATH/../../scripts/gpu_check.py"
