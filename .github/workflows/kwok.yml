# Plans the cases of a chart or of recipes, tests them on a real scheduler, and counts the results.
# Require its job `gate`. See docs/guides/recipes.md.
name: KWOK
on:
  workflow_call:
    inputs:
      chart: {type: string, description: A Helm chart to install.}
      values: {type: string, description: "Values files or globs, each one a case."}
      base-values: {type: string, description: Values files that lie under every case.}
      set: {type: string, description: "One key=value on each line, as for Helm."}
      upgrade-from: {type: string, description: "A chart, manifests or a git ref to upgrade from, or base."}
      before: {type: string, description: Manifests or charts that are installed first and not judged.}
      kinds: {type: string, description: As in kwok-test.}
      namespace: {type: string, description: As in kwok-test.}
      hardware: {type: string, description: "In place of recipes: a list such as eks/h100, gke/*."}
      cluster: {type: string, description: "In place of hardware: files that each describe a cluster's pools."}
      run: {type: string, description: "In place of chart: a bash script that deploys, as in kwok-test."}
      manifests: {type: string, description: "In place of chart: files or folders to deploy."}
      setup: {type: string, description: "A bash script that runs in each test job after the checkout, to build a tool or start a cluster."}
      kubeconfig: {type: string, description: The kubeconfig file of a cluster that setup starts.}
      disposable: {type: boolean, default: false, description: As in kwok-test.}
      deploy-paths:
        type: string
        description: The files whose change selects recipes. Empty means what is deployed, or with run or setup every file.
      max-jobs: {type: string, default: "8", description: "Above this many pairs, a tier is shared among at most this many jobs."}
      recipe: {type: string, description: "Test only this recipe, on every deployer."}
      deployers: {type: string, description: As in kwok-classify.}
      probe-recipe: {type: string, description: As in kwok-classify.}
      batch-size: {type: string, description: As in kwok-classify.}
      min-testable: {type: string, description: As in kwok-classify.}
      allow-coverage-loss: {type: boolean, default: false, description: As in kwok-classify.}
      root: {type: string, description: As in kwok-classify.}
      recipes-dir: {type: string, description: As in kwok-classify.}
      profiles: {type: string, description: As in kwok-classify.}
      unsupported-services: {type: string, description: As in kwok-classify.}
      default-accelerator: {type: string, description: As in kwok-classify.}
      require-gpu-pod: {type: boolean, default: true, description: As in kwok-test.}
      assume: {type: string, description: As in kwok-test.}
      allow-idle: {type: string, description: As in kwok-test.}
      min-gpus: {type: string, description: As in kwok-test.}
      strict: {type: boolean, default: false, description: As in kwok-test.}
      variants: {type: boolean, default: true, description: As in kwok-test. One job tests them.}
      system-nodes: {type: string, description: As in kwok-test.}
      gpu-nodes: {type: string, description: As in kwok-test.}
      timeout: {type: string, description: As in kwok-test.}
      block-label:
        type: string
        description: An open issue with this label blocks pull requests and the merge queue.
      runs-on: {type: string, default: ubuntu-latest, description: The runner label for every job.}
      artifact-prefix:
        type: string
        default: kwok
        description: Starts each artifact's name. Give each call in one run its own.
      steadyci-repository:
        type: string
        description: Where steadyci is, for a runner that does not set job.workflow_repository.
      steadyci-ref:
        type: string
        description: Its version, for a runner that does not set job.workflow_sha.
    outputs:
      verdict:
        description: The gate's verdict.
        value: ${{ jobs.gate.outputs.verdict }}
      reason:
        description: One line that explains it.
        value: ${{ jobs.gate.outputs.reason }}
      branches:
        description: As in kwok-test.
        value: ${{ jobs.tier1.outputs.branches || jobs.tier2.outputs.branches || jobs.tier3.outputs.branches }}
permissions:
  contents: read
jobs:
  classify:
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 15
    outputs:
      tier1_jobs: ${{ steps.classify.outputs.tier1_jobs }}
      tier2_jobs: ${{ steps.classify.outputs.tier2_jobs }}
      tier3_batches: ${{ steps.classify.outputs.tier3_batches }}
      has_tier1: ${{ steps.classify.outputs.has_tier1 }}
      has_tier2: ${{ steps.classify.outputs.has_tier2 }}
      has_tier3: ${{ steps.classify.outputs.has_tier3 }}
      # A re-run of the failed jobs keeps this, and so finds the plan of the earlier attempt.
      plan: ${{ inputs.artifact-prefix }}-plan-${{ github.run_attempt }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 2
          persist-credentials: false
      # `uses: ./x` looks in the caller's workspace, so our actions are checked out there. With an empty
      # repository or ref, checkout would silently take the caller's code or our default branch.
      - &require-source
        name: Require steadyci's source
        if: ${{ !(inputs.steadyci-repository || job.workflow_repository) || !(inputs.steadyci-ref || job.workflow_sha) }}
        shell: bash
        run: |
          echo "::error::This runner does not say where the workflow came from. Set the inputs steadyci-repository and steadyci-ref to what follows 'uses:'."
          exit 1
      - &get-steadyci
        name: Get steadyci
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ inputs.steadyci-repository || job.workflow_repository }}
          ref: ${{ inputs.steadyci-ref || job.workflow_sha }}
          path: .steadyci
          persist-credentials: false
      - id: classify
        name: Classify
        uses: ./.steadyci/actions/kwok-classify
        with:
          hardware: ${{ inputs.hardware }}
          cluster: ${{ inputs.cluster }}
          chart: ${{ inputs.chart }}
          values: ${{ inputs.values }}
          base-values: ${{ inputs.base-values }}
          before: ${{ inputs.before }}
          kinds: ${{ inputs.kinds }}
          # A script can read anything, so with one every change counts.
          deploy-paths: ${{ inputs.deploy-paths || ((inputs.run || inputs.setup) && '**') || inputs.manifests }}
          max-jobs: ${{ inputs.max-jobs }}
          recipe: ${{ inputs.recipe }}
          deployers: ${{ inputs.deployers }}
          probe-recipe: ${{ inputs.probe-recipe }}
          batch-size: ${{ inputs.batch-size }}
          min-testable: ${{ inputs.min-testable }}
          allow-coverage-loss: ${{ inputs.allow-coverage-loss }}
          root: ${{ inputs.root }}
          recipes-dir: ${{ inputs.recipes-dir }}
          profiles: ${{ inputs.profiles }}
          unsupported-services: ${{ inputs.unsupported-services }}
          default-accelerator: ${{ inputs.default-accelerator }}
          plan-file: ${{ runner.temp }}/kwok-plan/plan.json
      - name: Upload the plan
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7
        with:
          name: ${{ inputs.artifact-prefix }}-plan-${{ github.run_attempt }}
          path: ${{ runner.temp }}/kwok-plan
          if-no-files-found: error

  tier1:
    name: tier 1 (${{ matrix.pairs && format('batch {0}', matrix.id) || format('{0}, {1}', matrix.recipe, matrix.deployer) }})
    needs: classify
    if: needs.classify.outputs.has_tier1 == 'true'
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: ${{ matrix.pairs && 360 || 60 }}
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.classify.outputs.tier1_jobs || '[]') }}
    outputs: &tested
      branches: ${{ steps.test.outputs.branches }}
    steps: &test
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - *require-source
      - *get-steadyci
      - name: Set up
        if: inputs.setup
        shell: bash
        env:
          SETUP: ${{ inputs.setup }}
        run: bash --noprofile --norc -eo pipefail -c "$SETUP"
      - id: test
        name: Test
        uses: ./.steadyci/actions/kwok-test
        with:
          # A leg is one pair, or a batch of them that shares a control plane.
          pairs: ${{ toJSON(matrix.pairs || matrix) }}
          hardware: ${{ inputs.hardware }}
          cluster: ${{ inputs.cluster }}
          chart: ${{ inputs.chart }}
          values: ${{ inputs.values }}
          base-values: ${{ inputs.base-values }}
          set: ${{ inputs.set }}
          upgrade-from: ${{ inputs.upgrade-from }}
          before: ${{ inputs.before }}
          kinds: ${{ inputs.kinds }}
          namespace: ${{ inputs.namespace }}
          kubeconfig: ${{ inputs.kubeconfig }}
          disposable: ${{ inputs.disposable }}
          run: ${{ inputs.run }}
          manifests: ${{ inputs.manifests }}
          require-gpu-pod: ${{ inputs.require-gpu-pod }}
          assume: ${{ inputs.assume }}
          allow-idle: ${{ inputs.allow-idle }}
          min-gpus: ${{ inputs.min-gpus }}
          strict: ${{ inputs.strict }}
          # They are the same on every machine, so only the first job of the first tier tests them.
          variants: >-
            ${{ inputs.variants && strategy.job-index == 0 && github.job ==
            (needs.classify.outputs.has_tier1 == 'true' && 'tier1' ||
            needs.classify.outputs.has_tier2 == 'true' && 'tier2' || 'tier3') }}
          system-nodes: ${{ inputs.system-nodes }}
          gpu-nodes: ${{ inputs.gpu-nodes }}
          timeout: ${{ inputs.timeout }}
          root: ${{ inputs.root }}
          recipes-dir: ${{ inputs.recipes-dir }}
          profiles: ${{ inputs.profiles }}
          unsupported-services: ${{ inputs.unsupported-services }}
          default-accelerator: ${{ inputs.default-accelerator }}
          results: ${{ runner.temp }}/kwok-results
      - name: Upload the results
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7
        with:
          name: ${{ inputs.artifact-prefix }}-result-${{ github.job }}-${{ matrix.pairs && format('batch{0}', matrix.id) || format('{0}@{1}', matrix.recipe, matrix.deployer) }}-${{ github.run_attempt }}
          path: ${{ runner.temp }}/kwok-results

  tier2:
    name: tier 2 (${{ matrix.pairs && format('batch {0}', matrix.id) || format('{0}, {1}', matrix.recipe, matrix.deployer) }})
    needs: classify
    if: needs.classify.outputs.has_tier2 == 'true'
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: ${{ matrix.pairs && 360 || 60 }}
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.classify.outputs.tier2_jobs || '[]') }}
    outputs: *tested
    steps: *test

  tier3:
    name: tier 3 (batch ${{ matrix.id }})
    needs: classify
    if: needs.classify.outputs.has_tier3 == 'true'
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 360
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.classify.outputs.tier3_batches || '[]') }}
    outputs: *tested
    steps: *test

  gate:
    needs: [classify, tier1, tier2, tier3]
    if: always()
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 30
    permissions:
      contents: read
      issues: read # For block-label.
    outputs:
      verdict: ${{ steps.gate.outputs.verdict }}
      reason: ${{ steps.gate.outputs.reason }}
    steps:
      - *require-source
      - *get-steadyci
      - name: Download the plan
        if: needs.classify.result == 'success'
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ needs.classify.outputs.plan }}
          path: ${{ runner.temp }}/kwok-plan
      - name: Download the results
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: ${{ inputs.artifact-prefix }}-result-*
          path: ${{ runner.temp }}/kwok-results
      - id: gate
        name: Gate
        uses: ./.steadyci/actions/gate
        with:
          # Not toJSON(needs): classify's outputs can pass the limit on one variable.
          needs: >-
            {"classify": {"result": "${{ needs.classify.result }}"},
            "tier1": {"result": "${{ needs.tier1.result }}"},
            "tier2": {"result": "${{ needs.tier2.result }}"},
            "tier3": {"result": "${{ needs.tier3.result }}"}}
          # A tier that is due but skipped leaves its planned pairs missing.
          allowed-skips: tier1, tier2, tier3
          plan-file: ${{ runner.temp }}/kwok-plan/plan.json
          results: ${{ runner.temp }}/kwok-results
          block-label: ${{ (startsWith(github.event_name, 'pull_request') || github.event_name == 'merge_group') && inputs.block-label || '' }}
