# .github/workflows/brev-steps.yml
# One machine for several scripts. For a single script, `uses: OWNER/steadyci@v1` does all of this.
name: GPU build and tests
on: workflow_dispatch
permissions:
  contents: read
jobs:
  gpu:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - id: machine
        uses: OWNER/steadyci/actions/brev-provision@v1
        with:
          api-key: ${{ secrets.BREV_API_KEY }}
          instance-type: g6.4xlarge
          fallback: gpu-l40s-a.1gpu-16vcpu-64gb@nebius
          max-age: 3h
      - name: Build
        uses: OWNER/steadyci/actions/brev-exec@v1
        with:
          api-key: ${{ secrets.BREV_API_KEY }}
          lease-file: ${{ steps.machine.outputs.lease_file }}
          upload: .
          run: ./ci/build.sh
          timeout: 1h
      - name: Test
        uses: OWNER/steadyci/actions/brev-exec@v1
        with:
          api-key: ${{ secrets.BREV_API_KEY }}
          lease-file: ${{ steps.machine.outputs.lease_file }}
          run: ./ci/test.sh
          download: results
          timeout: 1h
      - if: always() && steps.machine.outputs.name != ''
        uses: OWNER/steadyci/actions/brev-cleanup@v1
        with:
          api-key: ${{ secrets.BREV_API_KEY }}
          lease-file: ${{ steps.machine.outputs.lease_file }}
          name: ${{ steps.machine.outputs.name }}
