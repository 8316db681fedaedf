# .github/workflows/runner-watch.yml
name: Runner watch
on: # zizmor: ignore[dangerous-triggers] No code of the watched run is used.
  workflow_run: {workflows: [Routed CI], types: [requested, in_progress, completed]}
  schedule: [{cron: "17 * * * *"}]
  workflow_dispatch: {inputs: {drain: {type: string}, restore: {type: string}}}
jobs:
  watch:
    uses: OWNER/steadyci/.github/workflows/watch.yml@v1
    permissions: {actions: write, checks: read, contents: read, issues: write, pull-requests: read}
    with:
      workflows: routed-ci.yml
      routes: .github/runner-routes.yml
      block-label: merge blocking
      drain: ${{ inputs.drain }}
      restore: ${{ inputs.restore }}
