# What each cloud's control plane does beyond Kubernetes' defaults. What its nodes have is in nodes.yaml.
# A source without a link is a GitHub repository and a path in it.
#
# resource-tolerations: the admission plugin ExtendedResourceToleration is on.
# arm-toleration: a pod that selects arm64 is given a toleration of the Arm taint.
# quota-classes: outside kube-system, a pod of these priority classes needs a ResourceQuota for its class.
# version-suffix: what follows the version that the API server reports. Helm takes it for a pre-release.
# disks: storage classes whose volumes attach to one node, each with its provisioner.
# shares: storage classes whose volumes many nodes can mount.
# default-class: the class of a claim that names none.
# disk-drivers: further provisioners whose volumes attach to one node.
# disk-types: the parameter `type` of each class. The key "" gives that of a class which sets none.
# unattachable: for each pattern of disk types, a pattern of the machines that cannot attach such a disk.

eks:
  # https://github.com/ROCm/k8s-device-plugin/issues/24
  version-suffix: -eks-0000000
  # awsdocs/amazon-eks-user-guide latest/ug/clusters/platform-versions.adoc
  resource-tolerations: true
  # The class: awsdocs/amazon-eks-user-guide latest/ug/observability/deploy-prometheus.adoc
  # One node: kubernetes-sigs/aws-ebs-csi-driver docs/multi-attach.md
  # It has not been the default since 1.30, by Amazon's release notes for that version.
  disks: {gp2: kubernetes.io/aws-ebs}
  disk-drivers: [ebs.csi.aws.com, ebs.csi.eks.amazonaws.com]

gke:
  # https://github.com/ClickHouse/clickhouse-operator/issues/114
  version-suffix: -gke.1000
  # Users' dumps of GPU pods show the toleration.
  resource-tolerations: true
  # https://docs.cloud.google.com/kubernetes-engine/docs/how-to/prepare-arm-workloads-for-deployment
  arm-toleration: true
  # https://github.com/NVIDIA/gpu-operator/issues/660
  # NVIDIA/cloud-native-docs gpu-operator/manifests/input/google-gke-gpu-operator-quota.yaml
  quota-classes: [system-node-critical, system-cluster-critical]
  # The classes: users' public `kubectl get storageclass`; unconfirmed by Google's documents.
  # One node: https://github.com/kubernetes-sigs/gcp-compute-persistent-disk-csi-driver/issues/544
  disks:
    standard-rwo: pd.csi.storage.gke.io
    premium-rwo: pd.csi.storage.gke.io
    standard: kubernetes.io/gce-pd
  default-class: standard-rwo
  disk-types: {standard-rwo: pd-balanced, premium-rwo: pd-ssd, standard: pd-standard, "": pd-standard}
  # A4X: https://github.com/NVIDIA/aicr/pull/2338
  # A3, A2 and G2: https://github.com/skypilot-org/skypilot/issues/4705
  # C4: https://github.com/astronomer/astronomer/issues/2463
  # C4A: https://github.com/hashicorp/terraform-provider-google/issues/20247
  # N1, N2, N2D and E2: https://github.com/nextflow-io/nextflow/pull/6841
  # Unconfirmed: A4, G4, C4D, the N4 series, and the two newest TPUs.
  unattachable:
    pd-.*: (a4x?|a3-ultragpu|g4|c4[ad]?|n4[ad]?|ct6e|tpu7x)-.*
    pd-standard: (a3|g2)-.*
    hyperdisk-balanced: (a2|g2|n1|n2d?|e2)-.*

aks:
  # MicrosoftDocs/azure-aks-docs articles/aks/faq.yml
  resource-tolerations: true
  # MicrosoftDocs/azure-aks-docs articles/aks/concepts-storage.md and create-volume-azure-disk.md
  # Unconfirmed: managed, managed-premium, azurefile and azurefile-premium, the names from before CSI.
  disks:
    default: disk.csi.azure.com
    managed-csi: disk.csi.azure.com
    managed-csi-premium: disk.csi.azure.com
    managed: disk.csi.azure.com
    managed-premium: disk.csi.azure.com
  shares:
    azurefile-csi: file.csi.azure.com
    azurefile-csi-premium: file.csi.azure.com
    azurefile: file.csi.azure.com
    azurefile-premium: file.csi.azure.com
  default-class: default
  disk-drivers: [kubernetes.io/azure-disk]

oke:
  # https://docs.oracle.com/de-de/iaas/Content/ContEng/Reference/contengadmissioncontrollers.htm
  resource-tolerations: true
  # oci-bv: oracle-quickstart/oci-hpc-oke docs/deploying-monitoring-stack-manually.md
  # The rest: users' public `kubectl get storageclass`; unconfirmed by Oracle's documents.
  disks: {oci-bv: blockvolume.csi.oraclecloud.com, oci: oracle.com/oci}
  default-class: oci-bv

lke:
  # linode/linode-blockstorage-csi-driver deploy/kubernetes/base/csi-storageclass.yaml
  # One node: internal/driver/capabilities.go there.
  disks:
    linode-block-storage: linodebs.csi.linode.com
    linode-block-storage-retain: linodebs.csi.linode.com
  default-class: linode-block-storage-retain
