# Re-runs what an outage failed. With `explain`, it tells pull requests whose their failures are. With `open-issue`,
# it says when the default branch breaks. With `routes`, it moves traffic off runners that stall or lose jobs.
# Call it on `workflow_run` and on an hourly schedule, with no `concurrency`. See docs/guides/outages.md.
name: Watch
on:
  workflow_call:
    inputs:
      workflows: {type: string, required: true, description: The workflow files whose runs are looked after.}
      routes: {type: string, description: "The routes file. Without it, no runner queue is watched."}
      stay:
        type: string
        default: 5h30m
        description: For how long a job may keep polling. GitHub ends a job after six hours.
      triage: {type: boolean, default: false, description: As in run-rescue.}
      rules: {type: string, description: As in run-rescue.}
      summary-jobs: {type: string, description: As in run-rescue.}
      comment: {type: boolean, default: false, description: "As in run-rescue. It needs pull-requests: write."}
      explain:
        type: boolean
        default: false
        description: "Keep a comment on each pull request that says whose its failures are. It needs pull-requests: write."
      open-issue:
        type: boolean
        default: false
        description: Keep an issue open while a workflow is broken on the default branch, or gpu-check refuses a runner.
      rerun-flaky: {type: boolean, default: false, description: As in run-rescue.}
      max-attempts: {type: string, description: As in run-rescue.}
      max-wait: {type: string, description: As in run-rescue.}
      rerun-delays: {type: string, description: As in run-rescue.}
      rerun-all-jobs: {type: boolean, default: false, description: As in run-rescue.}
      stall-after: {type: string, description: As in queue-watch.}
      block-label: {type: string, description: As in queue-watch.}
      drain: {type: string, description: As in queue-watch.}
      restore: {type: string, description: As in queue-watch.}
      runs-on:
        type: string
        default: ubuntu-latest
        description: The runner label for every job but the canaries. It must not be one of the routes.
      steadyci-repository:
        type: string
        description: Where steadyci is, for a runner that does not set job.workflow_repository.
      steadyci-ref:
        type: string
        description: Its version, for a runner that does not set job.workflow_sha.
    secrets:
      api-key:
        description: Brev's key, with which run-rescue asks whether an outage is over, and deletes machines that were left behind.
jobs:
  # This job, `explain` and `move` take the caller's permissions. Asking for the `pull-requests: write` that only
  # the comment needs would make GitHub refuse every caller that does not grant it.
  rescue: # zizmor: ignore[excessive-permissions]
    # A lost runner can end a run as cancelled.
    if: >-
      github.event_name != 'workflow_run' || github.event.workflow_run.conclusion == 'failure'
      || github.event.workflow_run.conclusion == 'cancelled'
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 360
    # Groups are shared by the whole repository, so each caller's name its workflows.
    concurrency: steadyci-rescue-${{ inputs.workflows }}
    steps: &rescue
      # Under `workflow_run` this is the default branch. No code of the run that triggered us is fetched.
      - &get-routes
        name: Get the routes file
        if: inputs.routes
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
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
      - name: Require routes
        if: ${{ !inputs.routes && (inputs.drain || inputs.restore || inputs.block-label || inputs.stall-after) }}
        shell: bash
        run: |
          echo "::error::The inputs drain, restore, block-label and stall-after have no effect without routes. Set routes to the path of your routes file."
          exit 1
      - &get-history
        name: Get the history
        if: inputs.rerun-flaky || inputs.explain || inputs.open-issue
        continue-on-error: true # A history that is lost costs only requests.
        uses: ./.steadyci/.github/history
      # Where no job `explain` runs on the schedule, this one keeps the issues, so that they bill no job of their own.
      - id: issues
        name: Read the week's runs
        if: >-
          inputs.open-issue && !inputs.explain && !inputs.rerun-flaky && github.job == 'rescue'
          && github.event_name != 'workflow_run'
        uses: ./.steadyci/actions/triage
        with: &survey
          since: 7d
          workflows: ${{ inputs.workflows }}
          comment: ${{ inputs.explain }}
          open-issue: ${{ inputs.open-issue }}
          rules: ${{ inputs.rules }}
          summary-jobs: ${{ inputs.summary-jobs }}
          history: .steadyci-history.json
          request-budget: 200
      - name: Save the history
        if: steps.issues.outcome == 'success'
        continue-on-error: true
        uses: ./.steadyci/.github/history
        with:
          save: true
      - name: Rescue
        if: success() || steps.issues.outcome == 'failure'
        uses: ./.steadyci/actions/run-rescue
        with:
          workflows: ${{ inputs.workflows }}
          routes: ${{ inputs.routes }}
          stay: ${{ inputs.stay }}
          api-key: ${{ secrets.api-key }}
          triage: ${{ inputs.triage }}
          rules: ${{ inputs.rules }}
          summary-jobs: ${{ inputs.summary-jobs }}
          comment: ${{ inputs.comment }}
          max-attempts: ${{ inputs.max-attempts }}
          max-wait: ${{ inputs.max-wait }}
          rerun-delays: ${{ inputs.rerun-delays }}
          rerun-all-jobs: ${{ inputs.rerun-all-jobs }}
          rerun-flaky: ${{ inputs.rerun-flaky }}
          history: .steadyci-history.json

  # When a run ends, this explains its pull request, or opens the issue if it broke the default branch. On the
  # schedule it fills the history, closes issues, and catches up with re-runs, whose end may trigger nothing.
  explain: # zizmor: ignore[excessive-permissions]
    if: >-
      (inputs.explain && github.event.action == 'completed' && github.event.workflow_run.conclusion != 'skipped'
      && (github.event.workflow_run.event == 'pull_request' || github.event.workflow_run.event == 'pull_request_target'
      || (github.event.workflow_run.event == 'push' && github.event.workflow_run.head_branch != github.event.repository.default_branch)))
      || (inputs.open-issue && github.event.action == 'completed'
      && (github.event.workflow_run.conclusion == 'failure' || github.event.workflow_run.conclusion == 'startup_failure')
      && (github.event.workflow_run.event == 'push' || github.event.workflow_run.event == 'schedule')
      && github.event.workflow_run.head_branch == github.event.repository.default_branch)
      || ((inputs.explain || inputs.rerun-flaky) && (github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'))
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 30
    # Each job explains all of its branch's runs, so a newer one can take the place of one that waits.
    concurrency: steadyci-explain-${{ inputs.workflows }}-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_branch }}
    steps:
      # A sparse checkout would stay on a lasting runner, and later jobs there would get only that file.
      - name: Get the rules file
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - *require-source
      - *get-steadyci
      - *get-history
      - name: Explain the run
        if: github.event_name == 'workflow_run'
        uses: ./.steadyci/actions/triage
        with:
          run-id: ${{ github.event.workflow_run.id }}
          workflows: ${{ inputs.workflows }}
          comment: ${{ inputs.explain }}
          open-issue: ${{ inputs.open-issue }}
          rules: ${{ inputs.rules }}
          summary-jobs: ${{ inputs.summary-jobs }}
          history: .steadyci-history.json
          request-budget: 200
      - name: Read the week's runs
        if: github.event_name != 'workflow_run'
        uses: ./.steadyci/actions/triage
        with: *survey
      - name: Save the history
        if: github.event_name != 'workflow_run'
        continue-on-error: true
        uses: ./.steadyci/.github/history
        with:
          save: true

  # GitHub sends no `requested` for a re-run, so its `in_progress` stands in. A failure may be a lost runner.
  watch:
    if: >-
      inputs.routes && (github.event_name != 'workflow_run' || github.event.action == 'requested'
      || (github.event.action == 'in_progress' && github.event.workflow_run.run_attempt > 1)
      || github.event.workflow_run.conclusion == 'failure' || github.event.workflow_run.conclusion == 'cancelled')
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 360
    # A person's order neither waits for a job that stays, nor is replaced by the next event.
    concurrency: steadyci-watch-${{ inputs.workflows }}${{ (inputs.drain || inputs.restore) && github.run_id || '' }}
    permissions: &watch-permissions
      actions: read # Runs and their jobs.
      contents: read # The routes file.
      issues: write # The incident.
    outputs: &watch-outputs
      canaries: ${{ steps.watch.outputs.canaries }}
      has_canaries: ${{ steps.watch.outputs.has_canaries }}
      unfinished: ${{ steps.watch.outputs.unfinished }}
      needs_rescue: ${{ steps.watch.outputs.stalled != '[]' || steps.watch.outputs.spilled != '[]' }}
    steps:
      - *get-routes
      - *require-source
      - *get-steadyci
      - id: watch
        name: Watch
        uses: ./.steadyci/actions/queue-watch
        with:
          routes: ${{ inputs.routes }}
          workflows: ${{ inputs.workflows }}
          stay: ${{ inputs.stay }}
          stall-after: ${{ inputs.stall-after }}
          block-label: ${{ inputs.block-label }}
          drain: ${{ inputs.drain }}
          restore: ${{ inputs.restore }}

  move: # zizmor: ignore[excessive-permissions]
    needs: watch
    if: needs.watch.outputs.needs_rescue == 'true' || inputs.drain
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 360
    concurrency: steadyci-rescue-${{ inputs.workflows }}
    steps: *rescue

  # The watch ends early to let `move` and `canary` start. This job sees its queued jobs through.
  keep-watching:
    needs: watch
    if: needs.watch.outputs.unfinished == 'true' && needs.watch.outputs.needs_rescue == 'true'
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 45
    concurrency: steadyci-watch-${{ inputs.workflows }}
    permissions: *watch-permissions
    steps:
      - *get-routes
      - *require-source
      - *get-steadyci
      - name: Watch
        uses: ./.steadyci/actions/queue-watch
        with:
          routes: ${{ inputs.routes }}
          workflows: ${{ inputs.workflows }}
          stay: 30m
          send-canaries: false
          stall-after: ${{ inputs.stall-after }}
          block-label: ${{ inputs.block-label }}

  # Nothing else runs on a stalled label, so a canary waits there, unbilled, until a runner takes it.
  # Traffic returns after two scans that each see a new start, so each of two canaries is followed by a scan.
  canary:
    needs: watch
    if: needs.watch.outputs.has_canaries == 'true'
    strategy:
      fail-fast: false
      matrix: # act reads this even for a skipped job, and then gets no JSON from a skipped watch.
        route: ${{ fromJSON(needs.watch.result == 'success' && needs.watch.outputs.canaries || '[]') }}
    runs-on: ${{ matrix.route }}
    timeout-minutes: 5
    permissions: {}
    steps: &canary
      - run: echo "A runner took this job."

  recheck:
    needs: canary
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 10
    concurrency: steadyci-recheck-${{ inputs.workflows }}
    permissions: *watch-permissions
    outputs: *watch-outputs
    steps: &recheck
      - *get-routes
      - *require-source
      - *get-steadyci
      - id: watch
        name: Watch
        uses: ./.steadyci/actions/queue-watch
        with:
          routes: ${{ inputs.routes }}
          send-canaries: ${{ github.job == 'recheck' }}
          stall-after: ${{ inputs.stall-after }}
          block-label: ${{ inputs.block-label }}

  second-canary:
    needs: recheck
    if: needs.recheck.outputs.has_canaries == 'true'
    strategy:
      fail-fast: false
      matrix:
        route: ${{ fromJSON(needs.recheck.result == 'success' && needs.recheck.outputs.canaries || '[]') }}
    runs-on: ${{ matrix.route }}
    timeout-minutes: 5
    permissions: {}
    steps: *canary

  second-recheck:
    needs: second-canary
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 10
    concurrency: steadyci-recheck-${{ inputs.workflows }}
    permissions: *watch-permissions
    steps: *recheck
