# The built-in names of the input `hardware`, by service. Each points at a type in machines/, from which
# nodes.yaml derives the node. SOURCES.md says which accelerators are left out, and why.
#
# type: a row of the service's table.
# model, gpus: the accelerators that are attached to it, where the type comes with none.
# disk: GiB of the boot disk, where that is not 1024. pool: the cloud's name for its pool.
# labels: further labels.

aks:
  system: {type: Standard_D16s_v5, disk: 128, labels: {kubernetes.azure.com/mode: system}}
  a10: {type: Standard_NV72ads_A10_v5}
  a100: {type: Standard_ND96amsr_A100_v4}
  gb200: {type: Standard_ND128isr_NDR_GB200_v6}
  h100: {type: Standard_ND96isr_H100_v5}
  h200: {type: Standard_ND96isr_H200_v5}
  t4: {type: Standard_NC64as_T4_v3}

eks:
  system: {type: m7i.4xlarge, disk: 128}
  a10: {type: g5.48xlarge}
  a100: {type: p4d.24xlarge}
  b200: {type: p6-b200.48xlarge}
  gb200: {type: p6e-gb200.36xlarge}
  h100: {type: p5.48xlarge}
  h200: {type: p5en.48xlarge}
  l4: {type: g6.48xlarge}
  l40s: {type: g6e.48xlarge}
  rtx-pro-6000: {type: g7e.48xlarge}
  t4: {type: g4dn.12xlarge}

gke:
  system: {type: n2-standard-16, disk: 128, pool: default-pool}
  a100: {type: a2-highgpu-8g}
  b200: {type: a4-highgpu-8g}
  gb200: {type: a4x-highgpu-4g}
  h100: {type: a3-megagpu-8g}
  h200: {type: a3-ultragpu-8g}
  l4: {type: g2-standard-96}
  rtx-pro-6000: {type: g4-standard-384}
  # An N1 machine takes the GPUs that its owner attaches. Four is a simulation choice.
  t4: {type: n1-standard-64, model: t4, gpus: 4}
  # A second machine with one GPU goes by its type.
  a2-ultragpu-8g: {type: a2-ultragpu-8g}
  a3-highgpu-8g: {type: a3-highgpu-8g}

lke:
  # The plan comes with this disk.
  system: {type: g6-standard-16, disk: 1280, pool: "1"}
  rtx-pro-6000: {type: g3-gpu-rtxpro6000-blackwell-1, pool: "2"}

oke:
  system: {type: VM.Standard.E5.Flex, disk: 128}
  a10: {type: BM.GPU.A10.4}
  a100: {type: BM.GPU.A100-v2.8}
  gb200: {type: BM.GPU.GB200.4}
  h100: {type: BM.GPU.H100.8}
  h200: {type: BM.GPU.H200.8}
  l40s: {type: BM.GPU.L40S.4}
  rtx-pro-6000: {type: BM.GPU.RTXPRO.8}
