# Kubernetes' own APIs that only some of its recent versions have, by API version.
# The source is kubernetes/api, zz_generated.prerelease-lifecycle.go in the folder of each group and version.
#
# since: the first minor version with these kinds. removed: the first one without them.

resource.k8s.io/v1beta1:
  - {kinds: &devices [DeviceClass, ResourceClaim, ResourceClaimTemplate, ResourceSlice], since: 32, removed: 38}
resource.k8s.io/v1beta2:
  - {kinds: *devices, since: 33, removed: 39}
resource.k8s.io/v1:
  - {kinds: *devices, since: 34}

storage.k8s.io/v1beta1:
  - {kinds: [VolumeAttributesClass], since: 31, removed: 37}
storage.k8s.io/v1:
  - {kinds: [VolumeAttributesClass], since: 34}

admissionregistration.k8s.io/v1:
  - {kinds: [ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding], since: 30}

flowcontrol.apiserver.k8s.io/v1beta3:
  - {kinds: &flows [FlowSchema, PriorityLevelConfiguration], since: 26, removed: 32}
flowcontrol.apiserver.k8s.io/v1:
  - {kinds: *flows, since: 29}
