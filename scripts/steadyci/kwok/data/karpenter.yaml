# The labels that Karpenter knows before it has launched a node, on each of its providers.
# It launches none for a pod that requires a label which is neither well known nor stated by the NodePool.
#
# known: well-known labels for which the tables in machines/ have no values.
# by-version: labels that only some of its versions know.
# late: the starts of further labels that a node gets only once it runs, beside those in discovery.yaml.

# aws/karpenter-provider-aws pkg/apis/v1/labels.go
aws:
  known:
    - karpenter.k8s.aws/capacity-reservation-id
    - karpenter.k8s.aws/capacity-reservation-type
    - karpenter.k8s.aws/capacity-reservation-interruptible
    - karpenter.k8s.aws/instance-capability-flex
    - karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz
    - karpenter.k8s.aws/instance-ebs-bandwidth
    - karpenter.k8s.aws/instance-encryption-in-transit-supported
    - karpenter.k8s.aws/instance-tenancy
    - karpenter.k8s.aws/placement-group-id
    - karpenter.k8s.aws/placement-group-partition
  by-version: [nvidia.com/gpu.present]
  late: [k8s.io/cloud-provider-aws]

# awsdocs/amazon-eks-user-guide latest/ug/automode/create-node-pool.adoc
auto-mode:
  known:
    - eks.amazonaws.com/instance-ebs-bandwidth
    - eks.amazonaws.com/instance-encryption-in-transit-supported
  # Unconfirmed: its source is not public, and it may follow the provider above.
  by-version: [nvidia.com/gpu.present]

# Azure/karpenter-provider-azure pkg/apis/v1beta1/labels.go
azure:
  known:
    - karpenter.azure.com/placement-scope
    - karpenter.azure.com/sku-networking-accelerated
    - karpenter.azure.com/sku-series
    - karpenter.azure.com/sku-storage-ephemeralos-maxsize
    - karpenter.azure.com/sku-storage-premium-capable
    - kubernetes.azure.com/fips_enabled
    - kubernetes.azure.com/priority
    - kubernetes.azure.com/scalesetpriority
    - kubernetes.azure.com/sku-memory
