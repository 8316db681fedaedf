# .github/workflows/brev-sweep.yml
# Deletes this repository's Brev machines that are past their max-age or whose run has ended.
name: Brev sweep
on:
  schedule:
    - cron: "7,37 * * * *"
  workflow_dispatch:
    inputs:
      dry-run:
        description: Only say what would be deleted
        type: boolean
        default: false
permissions: {}
concurrency: brev-sweep
jobs:
  sweep:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      actions: read # To see whether a machine's run has ended.
    steps:
      - uses: OWNER/steadyci/actions/brev-cleanup@v1
        with:
          api-key: ${{ secrets.BREV_API_KEY }}
          sweep: true
          dry-run: ${{ inputs.dry-run }}
