# Widely used custom kinds, by API group. They serve only to tell a slip of spelling from a kind that is
# defined elsewhere, so a kind or a group that is not near one of these needs no entry. Those in kinds.yaml
# count too. A real group or kind that is near a listed one must be listed.
# The names are from memory and from public manifests that use them. Each comment says where they are defined.

# prometheus-operator/prometheus-operator example/prometheus-operator-crd
monitoring.coreos.com:
  [Alertmanager, AlertmanagerConfig, PodMonitor, Probe, Prometheus, PrometheusAgent, PrometheusRule,
   ScrapeConfig, ServiceMonitor, ThanosRuler]
# Azure/prometheus-collector otelcollector/customresources
azmonitoring.coreos.com: [PodMonitor, ServiceMonitor]
# GoogleCloudPlatform/prometheus-engine manifests/setup.yaml
monitoring.googleapis.com: [ClusterPodMonitoring, ClusterNodeMonitoring, ClusterRules, PodMonitoring, Rules]
# cert-manager/cert-manager deploy/crds
cert-manager.io: [Certificate, CertificateRequest, ClusterIssuer, Issuer]
# external-secrets/external-secrets config/crd/bases
external-secrets.io: [ClusterExternalSecret, ClusterSecretStore, ExternalSecret, PushSecret, SecretStore]
# kubernetes-sigs/secrets-store-csi-driver config/crd/bases
secrets-store.csi.x-k8s.io: [SecretProviderClass]
# kubernetes-sigs/gateway-api config/crd
gateway.networking.k8s.io:
  [BackendTLSPolicy, BackendLBPolicy, Gateway, GatewayClass, GRPCRoute, HTTPRoute, ListenerSet, ReferenceGrant,
   TCPRoute, TLSRoute, UDPRoute]
gateway.networking.x-k8s.io: [XBackendTrafficPolicy, XListenerSet]
# kubernetes-sigs/gateway-api-inference-extension config/crd/bases
inference.networking.k8s.io: [InferencePool]
inference.networking.x-k8s.io: [InferenceModel, InferenceObjective, InferencePool]
# istio/api kubernetes/customresourcedefinitions.gen.yaml
networking.istio.io: [DestinationRule, EnvoyFilter, Gateway, ServiceEntry, Sidecar, VirtualService]
security.istio.io: [AuthorizationPolicy, PeerAuthentication, RequestAuthentication]
# kedacore/keda config/crd/bases
keda.sh: [ClusterTriggerAuthentication, TriggerAuthentication]
# kubernetes-sigs/kueue config/components/crd/bases
kueue.x-k8s.io: [AdmissionCheck, ClusterQueue, Cohort, LocalQueue, ResourceFlavor, Topology, WorkloadPriorityClass]
# volcano-sh/volcano config/crd/volcano/bases
scheduling.volcano.sh: [PodGroup, Queue]
# kubernetes-sigs/scheduler-plugins config/crd/bases
scheduling.x-k8s.io: [ElasticQuota, PodGroup]
scheduling.sigs.k8s.io: [ElasticQuota, PodGroup]
# kubernetes/autoscaler vertical-pod-autoscaler/deploy
autoscaling.k8s.io: [VerticalPodAutoscaler]
# kubernetes-csi/external-snapshotter client/config/crd
snapshot.storage.k8s.io: [VolumeSnapshot, VolumeSnapshotClass, VolumeSnapshotContent]
# kubernetes-sigs/karpenter pkg/apis/crds; aws/karpenter-provider-aws pkg/apis/crds
karpenter.sh: [NodeClaim, NodePool]
karpenter.k8s.aws: [EC2NodeClass]
# fluxcd/source-controller config/crd/bases
source.toolkit.fluxcd.io: [Bucket, GitRepository, HelmChart, HelmRepository, OCIRepository]
# argoproj/argo-cd manifests/crds; argoproj/argo-workflows manifests/base/crds
argoproj.io: [AppProject, CronWorkflow, Workflow, WorkflowTemplate]
