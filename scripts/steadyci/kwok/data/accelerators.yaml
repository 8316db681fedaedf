# Each vendor's accelerators, and what its software adds to a cluster. A source is a GitHub repository and a path.

nvidia:
  # The resources that a pod asks for: a whole GPU, a time-sliced share, and a MIG slice less its size.
  resource: nvidia.com/gpu
  shared-resource: nvidia.com/gpu.shared
  slice-prefix: nvidia.com/mig-
  product-label: nvidia.com/gpu.product
  # A pattern for the image of the device plugin, which makes a node offer them. Other registries mirror it.
  # NVIDIA/k8s-device-plugin deployments/static/nvidia-device-plugin.yml
  plugin-image: (?<!rocm)/k8s-device-plugin\b|nvidia-(gpu-)?device-plugin
  # Further labels that Node Feature Discovery and GPU Feature Discovery give each GPU node.
  # {gigabytes}, {family}, {major}, {minor} and {pci} stand for the accelerator's.
  discovered:
    feature.node.kubernetes.io/pci-10de.present: "true"
    feature.node.kubernetes.io/pci-{pci}_10de.present: "true"
    nvidia.com/gpu.family: "{family}"
    nvidia.com/gpu.compute.major: "{major}"
    nvidia.com/gpu.compute.minor: "{minor}"
    nvidia.com/gpu.replicas: "1"
    nvidia.com/gpu.sharing-strategy: none
    nvidia.com/mps.capable: "false"
  # The DRA driver, and its device classes, each with the `type` attribute of its devices.
  driver: gpu.nvidia.com
  device-classes: {gpu.nvidia.com: gpu, mig.nvidia.com: mig}
  # `assume: gpu-operator` brings these. NVIDIA/gpu-operator assets/pre-requisites/
  runtime-classes: [nvidia, nvidia-cdi, nvidia-legacy]
  # It also sets these labels of the GPU nodes to "true". NVIDIA/gpu-operator controllers/state_manager.go
  operator-prefix: nvidia.com/gpu.deploy.
  operator-labels: [container-toolkit, dcgm, dcgm-exporter, device-plugin, driver, gpu-feature-discovery,
    node-status-exporter, operator-validator]
  # How many slices of one size a GPU gives. The key is a pattern for the product label, and the first that
  # matches counts. NVIDIA/gpu-operator assets/state-mig-manager/0400_configmap.yaml
  slices:
    A100.*40GB: {1g.5gb: 7, 1g.10gb: 4, 2g.10gb: 3, 3g.20gb: 2, 4g.20gb: 1, 7g.40gb: 1}
    H100.NVL: {1g.12gb: 7, 1g.24gb: 4, 2g.24gb: 3, 3g.47gb: 2, 4g.47gb: 1, 7g.94gb: 1}
    A100|H100: {1g.10gb: 7, 1g.20gb: 4, 2g.20gb: 3, 3g.40gb: 2, 4g.40gb: 1, 7g.80gb: 1}
    (?<!G)H200: {1g.18gb: 7, 1g.35gb: 4, 2g.35gb: 3, 3g.71gb: 2, 4g.71gb: 1, 7g.141gb: 1}
    GB200: {1g.23gb: 7, 1g.47gb: 4, 2g.47gb: 3, 3g.93gb: 2, 4g.93gb: 1, 7g.186gb: 1}
    B200: {1g.23gb: 7, 1g.45gb: 4, 2g.45gb: 3, 3g.90gb: 2, 4g.90gb: 1, 7g.180gb: 1}
    RTX.PRO.6000: {1g.24gb: 4, 2g.48gb: 2, 4g.96gb: 1}
    A30\b: {1g.6gb: 4, 2g.12gb: 2, 4g.24gb: 1}

# ROCm/k8s-device-plugin README.md, cmd/k8s-node-labeller/README.md and helm/amd-gpu/values.yaml
amd:
  resource: amd.com/gpu
  plugin-image: rocm/k8s-device-plugin
  # A profile whose product matches this is this vendor's.
  products: AMD|MI[0-9]{2}|Instinct|Radeon
  # A partition of a GPU counts as one, as a MIG slice does.
  partitions: amd\.com/[a-z]px_nps[0-9]
  product-label: amd.com/gpu.product-name
  discovered:
    feature.node.kubernetes.io/pci-1002.present: "true"
    feature.node.kubernetes.io/pci-{pci}_1002.present: "true"
    feature.node.kubernetes.io/amd-gpu: "true"
    amd.com/gpu.family: "{family}"
    amd.com/gpu.vram: "{gigabytes}G"

# aws/karpenter-provider-aws website/content/en/preview/reference/instance-types.md
neuron:
  resource: aws.amazon.com/neuron
  # aws-neuron/neuron-helm-charts charts/neuron-helm-chart/values.yaml
  plugin-image: neuron-device-plugin
  products: Trainium|Inferentia|Neuron
  # The cores of the same chips are offered under this name too.
  core-resource: aws.amazon.com/neuroncore

# AI-Hypercomputer/xpk src/xpk/core/system_characteristics.py
tpu:
  resource: google.com/tpu
  products: TPU
  product-label: cloud.google.com/gke-tpu-accelerator
  # A pod must take all the chips of its host. https://cloud.google.com/kubernetes-engine/docs/concepts/tpus
  whole-hosts: true
