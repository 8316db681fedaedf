# .github/workflows/kwok.yml
name: KWOK
on:
  pull_request:
  merge_group:
  push: {branches: [main]}
  schedule: [{cron: "17 3 * * *"}]
  workflow_dispatch: {inputs: {recipe: {description: Test only this recipe}}}
permissions: {contents: read, issues: read}
jobs:
  kwok:
    uses: OWNER/steadyci/.github/workflows/kwok.yml@v1
    with:
      recipe: ${{ inputs.recipe }}
      run: helm install demo ./chart --set recipe="$RECIPE"
