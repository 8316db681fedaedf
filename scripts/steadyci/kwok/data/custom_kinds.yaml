# Widely used custom kinds, by API group. They serve only to tell a slip of spelling from a kind that is
# defined elsewhere, so a kind or a group that is not near one of these needs no entry. Those in kinds.yaml
# count too. A real group or kind that is near a listed one must be listed.
# The names were not checked against each project's own definitions.

monitoring.coreos.com:
  [Alertmanager, AlertmanagerConfig, PodMonitor, Probe, Prometheus, PrometheusAgent, PrometheusRule,
   ScrapeConfig, ServiceMonitor, ThanosRuler]
azmonitoring.coreos.com: [PodMonitor, ServiceMonitor]
monitoring.googleapis.com: [ClusterPodMonitoring, ClusterNodeMonitoring, ClusterRules, PodMonitoring, Rules]
cert-manager.io: [Certificate, CertificateRequest, ClusterIssuer, Issuer]
external-secrets.io: [ClusterExternalSecret, ClusterSecretStore, ExternalSecret, PushSecret, SecretStore]
secrets-store.csi.x-k8s.io: [SecretProviderClass]
gateway.networking.k8s.io:
  [BackendTLSPolicy, BackendLBPolicy, Gateway, GatewayClass, GRPCRoute, HTTPRoute, ListenerSet, ReferenceGrant,
   TCPRoute, TLSRoute, UDPRoute]
gateway.networking.x-k8s.io: [XBackendTrafficPolicy, XListenerSet]
inference.networking.k8s.io: [InferencePool]
inference.networking.x-k8s.io: [InferenceModel, InferenceObjective, InferencePool]
networking.istio.io: [DestinationRule, EnvoyFilter, Gateway, ServiceEntry, Sidecar, VirtualService]
security.istio.io: [AuthorizationPolicy, PeerAuthentication, RequestAuthentication]
keda.sh: [ClusterTriggerAuthentication, TriggerAuthentication]
kueue.x-k8s.io: [AdmissionCheck, ClusterQueue, Cohort, LocalQueue, ResourceFlavor, Topology, WorkloadPriorityClass]
scheduling.volcano.sh: [PodGroup, Queue]
scheduling.x-k8s.io: [ElasticQuota, PodGroup]
scheduling.sigs.k8s.io: [ElasticQuota, PodGroup]
autoscaling.k8s.io: [VerticalPodAutoscaler]
snapshot.storage.k8s.io: [VolumeSnapshot, VolumeSnapshotClass, VolumeSnapshotContent]
karpenter.sh: [NodeClaim, NodePool]
karpenter.k8s.aws: [EC2NodeClass]
source.toolkit.fluxcd.io: [Bucket, GitRepository, HelmChart, HelmRepository, OCIRepository]
argoproj.io: [AppProject, CronWorkflow, Workflow, WorkflowTemplate]
