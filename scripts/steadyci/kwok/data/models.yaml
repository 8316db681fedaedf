# The accelerators that the tables in machines/ name, as of December 2026.
#
# vendor: a key of accelerators.yaml.
# name: what a deploy gets as ACCELERATOR, where that is not the key.
# product, memory (MiB), family, compute: what discovery reports. SOURCES.md has the sources of
#   NVIDIA's. The memory is what the cloud publishes, and the product label is a simulation choice.
# karpenter: Karpenter's name for it, where that is not the key. machines/eks.csv names the source.
# gke: GKE's name for it. Cyclenerd/google-cloud-pricing-cost-calculator tools/acceleratortyperegion.csv, and
#   AI-Hypercomputer/xpk src/xpk/core/system_characteristics.py. Unconfirmed: GB300, TPU v3 and tpu-v5e-device.
# pci: its PCI class, where that is not 0302 (a 3D controller). Unconfirmed.
# clique: its nodes are joined by NVLink, so discovery gives them a clique.
# cores: the NeuronCores of one chip.
# topologies: that of a single TPU host, by its number of chips.

m60: {vendor: nvidia, product: Tesla-M60, memory: 8192, family: maxwell, compute: "5.2", pci: "0300"}
p4: {vendor: nvidia, product: Tesla-P4, memory: 8192, family: pascal, compute: "6.1", gke: nvidia-tesla-p4}
p100: {vendor: nvidia, product: Tesla-P100-PCIE-16GB, memory: 16384, family: pascal, compute: "6.0", gke: nvidia-tesla-p100}
v100: {vendor: nvidia, product: Tesla-V100-SXM2-16GB, memory: 16384, family: volta, compute: "7.0", gke: nvidia-tesla-v100}
v100-32gb: {vendor: nvidia, name: v100, product: Tesla-V100-SXM2-32GB, memory: 32768, family: volta, compute: "7.0", karpenter: v100}
t4: {vendor: nvidia, product: Tesla-T4, memory: 16384, family: turing, compute: "7.5", gke: nvidia-tesla-t4}
t4g: {vendor: nvidia, name: t4, product: NVIDIA-T4G, memory: 16384, family: turing, compute: "7.5"}
a10: {vendor: nvidia, product: NVIDIA-A10, memory: 24576, family: ampere, compute: "8.6"}
a10g: {vendor: nvidia, name: a10, product: NVIDIA-A10G, memory: 22888, family: ampere, compute: "8.6"}
a100-40gb: {vendor: nvidia, name: a100, product: NVIDIA-A100-SXM4-40GB, memory: 40960, family: ampere, compute: "8.0", karpenter: a100, gke: nvidia-tesla-a100}
a100-80gb: {vendor: nvidia, name: a100, product: NVIDIA-A100-SXM4-80GB, memory: 81920, family: ampere, compute: "8.0", karpenter: a100, gke: nvidia-a100-80gb}
a100-pcie: {vendor: nvidia, name: a100, product: NVIDIA-A100-80GB-PCIe, memory: 81920, family: ampere, compute: "8.0"}
l4: {vendor: nvidia, product: NVIDIA-L4, memory: 22888, family: ada-lovelace, compute: "8.9", gke: nvidia-l4}
l40s: {vendor: nvidia, product: NVIDIA-L40S, memory: 45056, family: ada-lovelace, compute: "8.9"}
l40s-48gb: {vendor: nvidia, name: l40s, product: NVIDIA-L40S, memory: 49152, family: ada-lovelace, compute: "8.9"}
h100: {vendor: nvidia, product: NVIDIA-H100-80GB-HBM3, memory: 81920, family: hopper, compute: "9.0", gke: nvidia-h100-80gb}
h100-mega: {vendor: nvidia, name: h100, product: NVIDIA-H100-80GB-HBM3, memory: 81920, family: hopper, compute: "9.0", gke: nvidia-h100-mega-80gb}
h100-nvl: {vendor: nvidia, name: h100, product: NVIDIA-H100-NVL, memory: 96256, family: hopper, compute: "9.0"}
h200: {vendor: nvidia, product: NVIDIA-H200, memory: 144384, family: hopper, compute: "9.0", gke: nvidia-h200-141gb}
b200: {vendor: nvidia, product: NVIDIA-B200, memory: 183296, family: blackwell, compute: "10.0", gke: nvidia-b200}
b300: {vendor: nvidia, product: NVIDIA-B300-SXM6-AC, memory: 275040, family: blackwell, compute: "10.3"}
gb200: {vendor: nvidia, product: NVIDIA-GB200, memory: 189440, family: blackwell, compute: "10.0", gke: nvidia-gb200, clique: true}
gb200-192gb: {vendor: nvidia, name: gb200, product: NVIDIA-GB200, memory: 196608, family: blackwell, compute: "10.0", clique: true}
gb300: {vendor: nvidia, product: NVIDIA-GB300, memory: 294912, family: blackwell, compute: "10.3", gke: nvidia-gb300, clique: true}
rtx-pro-4500: {vendor: nvidia, product: NVIDIA-RTX-PRO-4500-Blackwell-Server-Edition, memory: 32768, family: blackwell, compute: "12.0"}
rtx-pro-6000: {vendor: nvidia, product: NVIDIA-RTX-PRO-6000-Blackwell-Server-Edition, memory: 98304, family: blackwell, compute: "12.0", karpenter: rtx-pro-server-6000, gke: nvidia-rtx-pro-6000}

radeon-pro-v520: {vendor: amd, product: AMD_Radeon_Pro_V520_MxGPU, memory: 8192, family: NV, pci: "0300"}
radeon-pro-v710: {vendor: amd, product: AMD_Radeon_PRO_V710_MxGPU, memory: 24576, family: GC_11_0_0, pci: "0380"}
mi300x: {vendor: amd, product: AMD_Instinct_MI300X_VF, memory: 196608, family: AI, pci: "1200"}

inferentia: {vendor: neuron, product: Inferentia, memory: 8192, cores: 4}
inferentia2: {vendor: neuron, product: Inferentia2, memory: 32768, cores: 2}
trainium: {vendor: neuron, product: Trainium, memory: 32768, cores: 2}
trainium2: {vendor: neuron, product: Trainium2, memory: 98304, cores: 8}

tpu-v3: {vendor: tpu, gke: tpu-v3-device, topologies: {4: 2x2}}
tpu-v3p: {vendor: tpu, name: tpu-v3, gke: tpu-v3-slice, topologies: {4: 2x2}}
tpu-v4: {vendor: tpu, gke: tpu-v4-podslice, topologies: {4: 2x2x1}}
tpu-v5e-device: {vendor: tpu, name: tpu-v5e, gke: tpu-v5-lite-device, topologies: {1: 1x1, 4: 2x2, 8: 2x4}}
tpu-v5e: {vendor: tpu, gke: tpu-v5-lite-podslice, topologies: {1: 1x1, 4: 2x2, 8: 2x4}}
tpu-v5p: {vendor: tpu, gke: tpu-v5p-slice, topologies: {4: 2x2x1}}
tpu-v6e: {vendor: tpu, gke: tpu-v6e-slice, topologies: {1: 1x1, 4: 2x2, 8: 2x4}}
tpu7x: {vendor: tpu, gke: tpu7x, topologies: {1: 1x1x1, 4: 2x2x1}}
