# How each cloud sets up a node, as of December 2026. SOURCES.md has the sources of the
# reserves and of most labels, and the others are named here. A source is a GitHub repository and a path in it.
#
# reported: the share of the published memory that Linux reports.
# core-reserve: millicores for each core, up to each number of cores. `null` means all the rest.
# memory-reserve: the share of each GiB, likewise. fixed-memory and pod-memory: further MiB, and MiB for each pod.
# most-memory: the largest share of the memory that is reserved.
# disk-reserve: GiB, as the least of some [share of the disk, GiB] sums.
# default-disk: GiB of the boot disk that a pool gets by default, from each number of cores.
# pods: the limit on a node, from each number of cores.
# efa-huge-pages: MiB that the EFA driver sets aside, by type. The key "" is for all the others.
# labels: those of every node. pool-labels hold the pool's name.
# zone-labels and region-labels repeat the zone and the region.
# on-demand, spot, arm64, and a vendor's name: the labels and taints of such nodes.
# In a value, {family}, {cores}, {count}, {gke} and {topology} stand for the machine's.

eks:
  os-image: Amazon Linux 2023
  reported: 0.974
  core-reserve: &cores {1: 60, 2: 10, 4: 5, null: 2.5}
  fixed-memory: 255
  pod-memory: 11
  disk-reserve: [[0, 1]]
  default-disk: {0: 20}
  pods: {0: 110, 31: 250}
  efa-huge-pages: {"": 10256, p5.48xlarge: 42242}
  pool-labels: [eks.amazonaws.com/nodegroup]
  # The second comes with the EBS driver. Karpenter takes it for the zone: aws/karpenter-provider-aws
  # pkg/operator/operator.go
  zone-labels: [failure-domain.beta.kubernetes.io/zone, topology.ebs.csi.aws.com/zone]
  region-labels: &region [failure-domain.beta.kubernetes.io/region]
  # kaito-project/kaito charts/kaito/workspace/templates/nvidia-device-plugin-ds.yaml requires this label. Its
  # real value is a hash of the cluster's tags.
  labels: {k8s.io/cloud-provider-aws: simulated}
  on-demand: {labels: {eks.amazonaws.com/capacityType: ON_DEMAND}}
  spot: {labels: {eks.amazonaws.com/capacityType: SPOT}}

gke:
  os-image: Container-Optimized OS from Google
  reported: 0.982
  core-reserve: *cores
  # Unconfirmed: these share their cores, and lose 1060 millicores.
  shared-cores: {e2-micro: 1060, e2-small: 1060, e2-medium: 1060}
  memory-reserve: &memory {4: 0.25, 8: 0.2, 16: 0.1, 128: 0.06, null: 0.02}
  disk-reserve: [[0.5, 0], [0.35, 6], [0, 100]]
  # https://github.com/GoogleCloudPlatform/kubernetes-engine-samples/issues/1581
  default-disk: {0: 94}
  pods: {0: 110}
  pool-labels: [cloud.google.com/gke-nodepool]
  zone-labels: [failure-domain.beta.kubernetes.io/zone, topology.gke.io/zone]
  region-labels: *region
  labels:
    cloud.google.com/machine-family: "{family}"
    cloud.google.com/gke-os-distribution: cos
    cloud.google.com/gke-container-runtime: containerd
    cloud.google.com/gke-cpu-scaling-level: "{cores}"
  # AI-Hypercomputer/xpk src/xpk/core/capacity.py. Unconfirmed: gke-provisioning, and the TPU's taint.
  on-demand: {labels: {cloud.google.com/gke-provisioning: standard}}
  spot: {labels: {cloud.google.com/gke-spot: "true", cloud.google.com/gke-provisioning: spot}}
  arm64: {taints: [{key: kubernetes.io/arch, value: arm64, effect: NoSchedule}]}
  nvidia:
    labels:
      cloud.google.com/gke-accelerator: "{gke}"
      cloud.google.com/gke-gpu: "true"
      cloud.google.com/gke-gpu-driver-version: latest
    taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
  tpu:
    labels:
      cloud.google.com/gke-tpu-accelerator: "{gke}"
      cloud.google.com/gke-tpu-topology: "{topology}"
      cloud.google.com/gke-accelerator-count: "{count}"
    taints: [{key: google.com/tpu, value: present, effect: NoSchedule}]

aks:
  os-image: Ubuntu 24.04 LTS
  reported: 0.98
  core-reserve: {1: 60, 2: 40, 4: 20, null: 10}
  fixed-memory: 50
  pod-memory: 20
  most-memory: 0.25
  # https://docs.azure.cn/aks/concepts-storage
  default-disk: {0: 128, 8: 256, 16: 512, 64: 1024}
  pods: {0: 250}
  pool-labels: [agentpool, kubernetes.azure.com/agentpool]
  zone-labels: [failure-domain.beta.kubernetes.io/zone, topology.disk.csi.azure.com/zone]
  region-labels: *region
  labels:
    kubernetes.azure.com/role: agent
    kubernetes.azure.com/os-sku: Ubuntu
    kubernetes.azure.com/cluster: simulated
    kubernetes.azure.com/mode: user
    kubernetes.azure.com/managedby: aks
    kubernetes.azure.com/sku-cpu: "{cores}"
  on-demand: {labels: {kubernetes.azure.com/priority: regular}}
  # MicrosoftDocs/azure-aks-docs articles/aks/spot-node-pool.md
  spot:
    labels: {kubernetes.azure.com/scalesetpriority: spot, kubernetes.azure.com/priority: spot}
    taints: [{key: kubernetes.azure.com/scalesetpriority, value: spot, effect: NoSchedule}]
  # Published dumps of GPU nodes have the short label, up to 1.35.
  nvidia: {labels: {kubernetes.azure.com/accelerator: nvidia, accelerator: nvidia}}

oke:
  os-image: Ubuntu 24.04 LTS
  reported: 0.98
  core-reserve: {5: 38, null: 2.5}
  memory-reserve: *memory
  fixed-memory: 100
  # Unconfirmed: the default boot volume.
  default-disk: {0: 50}
  pods: {0: 110}
  zone-labels: [failure-domain.beta.kubernetes.io/zone]
  region-labels: *region
  nvidia:
    labels: {nvidia.com/gpu: "true"}
    taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
  amd:
    labels: {amd.com/gpu: "true"}
    taints: [{key: amd.com/gpu, value: present, effect: NoSchedule}]
  labels:
    node-role.kubernetes.io/node: ""
    oci.oraclecloud.com/fault-domain: FAULT-DOMAIN-1
    oci.oraclecloud.com/node.info.managed: "true"

lke:
  os-image: Debian GNU/Linux 12 (bookworm)
  pool-labels: [lke.linode.com/pool-id]
  region-labels: [failure-domain.beta.kubernetes.io/region, topology.linode.com/region]
