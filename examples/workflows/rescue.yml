# .github/workflows/rescue.yml
name: Rescue
on: # zizmor: ignore[dangerous-triggers] No code of the failed run is used.
  workflow_run: {workflows: [GPU tests], types: [completed]}
  schedule: [{cron: "17 * * * *"}]
jobs:
  rescue:
    uses: OWNER/steadyci/.github/workflows/watch.yml@v1
    permissions: {actions: write, checks: read, contents: read, issues: write, pull-requests: read}
    with:
      workflows: gpu.yml
      triage: true
    secrets:
      api-key: ${{ secrets.BREV_API_KEY }}
