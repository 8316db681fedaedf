# .github/workflows/brev-forks.yml
# GPU tests for a public repository, pull requests from forks included. Make the status `gpu-tests` a
# required check. The repository's own pull requests are tested at once. One from a fork waits until a
# maintainer has read its last commit and approves it:
#
#   gh workflow run brev-forks.yml --field commit=FULL_COMMIT_ID
#
# Only the rented machine fetches the commit. Add no checkout step: this runner holds the key.
name: GPU tests with forks
run-name: GPU tests of ${{ inputs.commit || github.event.pull_request.head.sha }}
on:
  pull_request:
  workflow_dispatch:
    inputs:
      commit:
        description: The full id of the commit that you reviewed
        required: true
permissions: {}
jobs:
  gpu:
    if: github.event_name == 'workflow_dispatch' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 180
    permissions:
      statuses: write # To report on the commit.
    env:
      COMMIT: ${{ inputs.commit || github.event.pull_request.head.sha }}
    steps:
      - id: commit
        name: Refuse a branch or a short id, whose meaning can change after the review
        run: |
          [[ $COMMIT =~ ^[0-9a-f]{40}$ ]] || { echo "::error::Give the commit's full id, of 40 digits."; exit 1; }
      - id: gpu
        uses: OWNER/steadyci@v1
        with:
          api-key: ${{ secrets.BREV_API_KEY }}
          gpu: L4, L40S
          gpu-count: 1
          max-price: 3
          timeout: 2h
          env: COMMIT
          setup: |
            git init --quiet .
            git fetch --depth 1 "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "$COMMIT"
            git checkout --quiet --detach "$COMMIT"
          run: ./ci/test.sh
      - name: Report on the commit
        if: always() && steps.commit.outcome == 'success'
        env:
          TOKEN: ${{ github.token }}
          # An outage leaves the status pending, for the run that rescue starts.
          STATE: ${{ steps.gpu.outcome == 'success' && 'success' || steps.gpu.outputs.verdict == 'unavailable' && 'pending' || 'failure' }}
        run: |
          run=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID
          curl --fail --silent --show-error --retry 5 --output /dev/null \
            --header "Authorization: Bearer $TOKEN" \
            --data "{\"context\": \"gpu-tests\", \"state\": \"$STATE\", \"target_url\": \"$run\"}" \
            "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/statuses/$COMMIT"
