# Written by tools/generate.py from the command's declaration.
name: steadyci kwok-classify
description: Sort recipes into three test tiers, by the hardware that can be simulated and by what changed.
branding:
  icon: anchor
  color: green
inputs:
  recipe:
    description: Plan only this recipe, on every deployer. It fails if unmapped.
    required: false
  base-ref:
    description: The branch, tag or commit that the change starts from. Empty means the event's base.
    required: false
  changed-files:
    description: A file that lists the changed paths, as git or another action prints them.
    required: false
  deployers:
    description: Ways to deploy. Tiers 1 and 2 use the first.
    required: false
    default: helm
  probe-recipe:
    description: The tier 1 recipe that also runs on the other deployers. Empty means its first.
    required: false
  batch-size:
    description: Pairs in a tier 3 batch.
    required: false
    default: '200'
  plan-file:
    description: Where to write the pairs that are due, for `gate`.
    required: false
  min-testable:
    description: Fail with fewer testable recipes.
    required: false
    default: '1'
  allow-coverage-loss:
    description: Pass a change that leaves a recipe unmapped that was testable at its base, or that adds one for hardware that nothing else names.
    required: false
    default: 'false'
  deploy-paths:
    description: Files, folders or globs that affect every recipe; `{recipe}` makes one affect only that recipe. Empty means `chart` and `values`.
    required: false
  max-jobs:
    description: Above this many pairs, `tier1_jobs` and `tier2_jobs` hold batches, and those tiers have no size limit.
    required: false
  hardware:
    description: 'In place of recipes: a list such as `eks/h100, gke/*, eks/g5.xlarge`, from your own profiles, then `builtin`, and then the clouds'' machine types.'
    required: false
  cluster:
    description: 'In place of `hardware`: files, folders or globs that each describe a cluster''s pools: an eksctl ClusterConfig, Karpenter''s NodePools, `kubectl get nodes -o yaml`, or steadyci''s own cluster file.'
    required: false
  chart:
    description: 'A Helm chart to install: a folder, an archive, or an `oci://` or web address.'
    required: false
  values:
    description: Values files or globs, each one a case. Empty means the chart's `ci/*-values.yaml`, or its defaults.
    required: false
  base-values:
    description: Values files or globs that lie under every case, the later over the earlier.
    required: false
  before:
    description: Manifests or charts that are installed first, in this order, and not checked.
    required: false
  kinds:
    description: A file that describes the pods of your own operators' kinds. Empty means `.github/steadyci-kinds.yml`, if it exists.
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
  tier1_pairs:
    description: Recipes with no accelerator, as a JSON list of `{recipe, deployer}`.
    value: ${{ steps.run.outputs.tier1_pairs }}
  tier2_pairs:
    description: Recipes with an accelerator that the change affects, likewise.
    value: ${{ steps.run.outputs.tier2_pairs }}
  tier1_jobs:
    description: 'Tier 1 as a matrix: its pairs, or batches of `{id, pairs}`.'
    value: ${{ steps.run.outputs.tier1_jobs }}
  tier2_jobs:
    description: 'Tier 2 as a matrix: its pairs, or batches of `{id, pairs}`.'
    value: ${{ steps.run.outputs.tier2_jobs }}
  tier3_batches:
    description: Every testable recipe on every deployer, as a JSON list of `{id, pairs}`.
    value: ${{ steps.run.outputs.tier3_batches }}
  has_tier1:
    description: Whether tier 1 has pairs and is due.
    value: ${{ steps.run.outputs.has_tier1 }}
  has_tier2:
    description: Whether tier 2 has pairs and is due.
    value: ${{ steps.run.outputs.has_tier2 }}
  has_tier3:
    description: Whether tier 3 has pairs and is due.
    value: ${{ steps.run.outputs.has_tier3 }}
  testable:
    description: The names of the recipes that have profiles, as a JSON list.
    value: ${{ steps.run.outputs.testable }}
  unmapped:
    description: Those that have none, as a JSON list of `{recipe, service, accelerator, reason}`.
    value: ${{ steps.run.outputs.unmapped }}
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
    name: kwok-classify
    shell: bash
    env:
      STEADYCI_INPUT_RECIPE: ${{ inputs.recipe }}
      STEADYCI_INPUT_BASE_REF: ${{ inputs.base-ref }}
      STEADYCI_INPUT_CHANGED_FILES: ${{ inputs.changed-files }}
      STEADYCI_INPUT_DEPLOYERS: ${{ inputs.deployers }}
      STEADYCI_INPUT_PROBE_RECIPE: ${{ inputs.probe-recipe }}
      STEADYCI_INPUT_BATCH_SIZE: ${{ inputs.batch-size }}
      STEADYCI_INPUT_PLAN_FILE: ${{ inputs.plan-file }}
      STEADYCI_INPUT_MIN_TESTABLE: ${{ inputs.min-testable }}
      STEADYCI_INPUT_ALLOW_COVERAGE_LOSS: ${{ inputs.allow-coverage-loss }}
      STEADYCI_INPUT_DEPLOY_PATHS: ${{ inputs.deploy-paths }}
      STEADYCI_INPUT_MAX_JOBS: ${{ inputs.max-jobs }}
      STEADYCI_INPUT_HARDWARE: ${{ inputs.hardware }}
      STEADYCI_INPUT_CLUSTER: ${{ inputs.cluster }}
      STEADYCI_INPUT_CHART: ${{ inputs.chart }}
      STEADYCI_INPUT_VALUES: ${{ inputs.values }}
      STEADYCI_INPUT_BASE_VALUES: ${{ inputs.base-values }}
      STEADYCI_INPUT_BEFORE: ${{ inputs.before }}
      STEADYCI_INPUT_KINDS: ${{ inputs.kinds }}
      STEADYCI_INPUT_ROOT: ${{ inputs.root }}
      STEADYCI_INPUT_RECIPES_DIR: ${{ inputs.recipes-dir }}
      STEADYCI_INPUT_PROFILES: ${{ inputs.profiles }}
      STEADYCI_INPUT_UNSUPPORTED_SERVICES: ${{ inputs.unsupported-services }}
      STEADYCI_INPUT_DEFAULT_SERVICE: ${{ inputs.default-service }}
      STEADYCI_INPUT_DEFAULT_ACCELERATOR: ${{ inputs.default-accelerator }}
    run: source "$GITHUB_ACTION_PATH/../../scripts/find_python.sh"; exec "$python" -I "$GITHUB_ACTION_PATH/../../scripts/kwok_classify.py"
