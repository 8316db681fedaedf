# Written by tools/generate.py from the command's declaration.
name: steadyci kwok-test
description: Deploy a chart or manifests on simulated nodes, and check where a real scheduler puts every pod.
branding:
  icon: anchor
  color: green
inputs:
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
  set:
    description: One `key=value` on each line, as for Helm's `--set`. They lie over every values file.
    required: false
  namespace:
    description: The namespace to install `chart` in. Empty means the chart's name.
    required: false
  manifests:
    description: 'In place of `chart`: files, folders or kustomizations to deploy. `{recipe}`, `{deployer}`, `{service}` and `{accelerator}` in a path are replaced.'
    required: false
  run:
    description: 'In place of `chart`: a bash script that deploys. It gets `KUBECONFIG`, `RECIPE`, `DEPLOYER`, `SERVICE` and `ACCELERATOR`.'
    required: false
  before:
    description: Manifests or charts that are installed first, in this order, and not checked.
    required: false
  upgrade-from:
    description: 'The old version to install first and then upgrade: a chart, manifests or a git ref. `base` means the pull request''s base.'
    required: false
  recipe:
    description: The recipes to test. Empty means all, skipping those that are unmapped.
    required: false
  deployer:
    description: The deployers to test each recipe with.
    required: false
    default: helm
  pairs:
    description: 'In place of `recipe` and `deployer`: one `{recipe, deployer}` or a JSON list, from `kwok-classify`.'
    required: false
  service:
    description: A service, such as `eks`, in place of `recipe`.
    required: false
  accelerator:
    description: An accelerator, such as `h100`, to go with `service`.
    required: false
  assume:
    description: 'What the real cluster has beyond a new one: `Kind/name` (such as `Secret/hub-token`), `gpu-operator`, `crds`, `dra` and `mig=<slice>`. `client-side-apply` says that you deploy a chart as Helm 3 does.'
    required: false
  allow-idle:
    description: DaemonSets that may match no node, each as `name` or `namespace/name`. `*` matches anything.
    required: false
  min-gpus:
    description: Fail a case whose pods ask for fewer GPUs in all. Any vendor's device, slice or core counts as one.
    required: false
    default: '0'
  strict:
    description: Fail on a doubt too, which is a warning about something that the test cannot see.
    required: false
    default: 'false'
  require-gpu-pod:
    description: Fail a case that names an accelerator and puts no pod on an accelerated node.
    required: false
    default: 'true'
  variants:
    description: With `chart`, also make up values that reach its other branches, and check what they render.
    required: false
    default: 'true'
  kubeconfig:
    description: A kubeconfig file for a test cluster. Empty starts a private control plane.
    required: false
  disposable:
    description: Nothing else uses the cluster in `kubeconfig`, so whatever appears there during `run` may be deleted.
    required: false
    default: 'false'
  results:
    description: The folder for result files, `junit.xml` and the details of failures.
    required: false
    default: kwok-results
  keep:
    description: In a terminal, leave the first failed case's cluster up until Ctrl-C.
    required: false
    default: 'false'
  timeout:
    description: Limit for one case's deploy and verdict.
    required: false
    default: 5m
  settle:
    description: How long a refusal must stand unchanged to be final.
    required: false
    default: 2s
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
  kinds:
    description: A file that describes the pods of your own operators' kinds. Empty means `.github/steadyci-kinds.yml`, if it exists.
    required: false
  token:
    description: A GitHub token, with which the base or `upgrade-from` is fetched if the checkout lacks it. Empty means the variable `GITHUB_TOKEN`, then `github.token`.
    required: false
outputs:
  passed:
    description: The cases or recipes that passed with every deployer, as a JSON list of names.
    value: ${{ steps.run.outputs.passed }}
  failed:
    description: Those that failed with any, likewise.
    value: ${{ steps.run.outputs.failed }}
  skipped:
    description: Those that were skipped as unmapped in a run over all recipes, likewise.
    value: ${{ steps.run.outputs.skipped }}
  doubts:
    description: What the passes did not cover, as a JSON list of `{case, object, reason}`.
    value: ${{ steps.run.outputs.doubts }}
  branches:
    description: How many of the chart's blocks some render entered, as `{reached, total, missed}`. `missed` lists the others as `file:line`.
    value: ${{ steps.run.outputs.branches }}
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
    name: kwok-test
    shell: bash
    env:
      STEADYCI_INPUT_HARDWARE: ${{ inputs.hardware }}
      STEADYCI_INPUT_CLUSTER: ${{ inputs.cluster }}
      STEADYCI_INPUT_CHART: ${{ inputs.chart }}
      STEADYCI_INPUT_VALUES: ${{ inputs.values }}
      STEADYCI_INPUT_BASE_VALUES: ${{ inputs.base-values }}
      STEADYCI_INPUT_SET: ${{ inputs.set }}
      STEADYCI_INPUT_NAMESPACE: ${{ inputs.namespace }}
      STEADYCI_INPUT_MANIFESTS: ${{ inputs.manifests }}
      STEADYCI_INPUT_RUN: ${{ inputs.run }}
      STEADYCI_INPUT_BEFORE: ${{ inputs.before }}
      STEADYCI_INPUT_UPGRADE_FROM: ${{ inputs.upgrade-from }}
      STEADYCI_INPUT_RECIPE: ${{ inputs.recipe }}
      STEADYCI_INPUT_DEPLOYER: ${{ inputs.deployer }}
      STEADYCI_INPUT_PAIRS: ${{ inputs.pairs }}
      STEADYCI_INPUT_SERVICE: ${{ inputs.service }}
      STEADYCI_INPUT_ACCELERATOR: ${{ inputs.accelerator }}
      STEADYCI_INPUT_ASSUME: ${{ inputs.assume }}
      STEADYCI_INPUT_ALLOW_IDLE: ${{ inputs.allow-idle }}
      STEADYCI_INPUT_MIN_GPUS: ${{ inputs.min-gpus }}
      STEADYCI_INPUT_STRICT: ${{ inputs.strict }}
      STEADYCI_INPUT_REQUIRE_GPU_POD: ${{ inputs.require-gpu-pod }}
      STEADYCI_INPUT_VARIANTS: ${{ inputs.variants }}
      STEADYCI_INPUT_KUBECONFIG: ${{ inputs.kubeconfig }}
      STEADYCI_INPUT_DISPOSABLE: ${{ inputs.disposable }}
      STEADYCI_INPUT_RESULTS: ${{ inputs.results }}
      STEADYCI_INPUT_KEEP: ${{ inputs.keep }}
      STEADYCI_INPUT_TIMEOUT: ${{ inputs.timeout }}
      STEADYCI_INPUT_SETTLE: ${{ inputs.settle }}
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
      STEADYCI_INPUT_KINDS: ${{ inputs.kinds }}
      STEADYCI_INPUT_TOKEN: ${{ inputs.token }}
      STEADYCI_DEFAULT_TOKEN: ${{ github.token }}
    run: source "$GITHUB_ACTION_PATH/../../scripts/find_python.sh"; exec "$python" -I "$GITHUB_ACTION_PATH/../../scripts/kwok_test.py"
