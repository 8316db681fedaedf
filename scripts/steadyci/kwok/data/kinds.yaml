# What the controllers that do not run here would do. A source is a GitHub repository and a path in it.
# `workloads` and `not-workloads` have the form of a user's kinds file, which docs/kinds.md describes.
version: 1
workloads:
  - group: batch
    kinds: {CronJob: spec}
    apart: true
    pods:
      - template: [jobTemplate.spec.template]
        count: [{field: jobTemplate.spec.parallelism, at-most: jobTemplate.spec.completions}]
        unless: suspend

  # ray-project/kuberay ray-operator/apis/ray/v1/, and GetWorkerGroupDesiredReplicas in
  # ray-operator/controllers/ray/utils/util.go
  - &ray
    group: ray.io
    kinds: {RayCluster: spec, RayJob: spec.rayClusterSpec}
    closed: true
    labels: {ray.io/cluster: "{owner}", ray.io/group: "{set}"}
    pods:
      - at: headGroupSpec
        name: headgroup
        template: [template]
        labels: {ray.io/node-type: head}
        adds:  # BuildAutoscalerContainer in ray-operator/controllers/ray/common/pod.go
          - when:
              - &ray-autoscales {field: /enableInTreeAutoscaling, is: ["true"]}
              - {field: /autoscalerOptions.resources, absent: true}
            sidecar: {cpu: 500m, memory: 512Mi}
      - at: workerGroupSpecs.*
        name-from: groupName
        labels: {ray.io/node-type: worker}
        template: [template]
        count:
          - {field: replicas, default: 0, at-least: minReplicas, at-most: maxReplicas}
          - {field: numOfHosts}
        unless: suspend
        wakes:
          - *ray-autoscales
          - {field: maxReplicas, default: 1, above: 0}
          - {field: suspend, default: "false", is: ["false"]}
    refuses:  # ray-operator/controllers/ray/utils/validation.go
      - at: workerGroupSpecs.*
        when: [{field: minReplicas, above: maxReplicas}]
        why: A worker group's minReplicas is above its maxReplicas
  # shouldPrepareNewCluster in ray-operator/controllers/ray/rayservice_controller.go
  - <<: *ray
    kinds: {RayService: spec.rayClusterConfig}
    upgrade:
      together: true
      ignores: [replicas, minReplicas, maxReplicas, scaleStrategy, tolerations, schedulingGates]
      ways:
        - when:
            - &new-cluster {field: //spec.upgradeStrategy.type, default: NewCluster, is: [NewCluster]}
            - *ray-autoscales
          beside: all
          unsure: true  # The old cluster may have shrunk.
        - when: [*new-cluster]
          beside: all
          cure: Keep room for a second cluster, or set upgradeStrategy.type to None.

  # kubeflow/trainer pkg/apis/kubeflow.org/v1/, before version 2
  - group: kubeflow.org
    kinds:
      PyTorchJob: spec.pytorchReplicaSpecs
      TFJob: spec.tfReplicaSpecs
      MPIJob: spec.mpiReplicaSpecs
      JAXJob: spec.jaxReplicaSpecs
      PaddleJob: spec.paddleReplicaSpecs
      XGBoostJob: spec.xgbReplicaSpecs
    closed: true
    labels: {training.kubeflow.org/job-name: "{owner}", training.kubeflow.org/replica-type: "{set}"}
    pods:
      - {at: "*", template: [template], count: [{field: replicas}]}

  # kubeflow/trainer pkg/apis/trainer/v1alpha1/trainjob_types.go
  - group: trainer.kubeflow.org
    kinds: {TrainJob: spec}
    pods:
      - {name: trainer, resources: trainer.resourcesPerNode, count: [{field: trainer.numNodes}]}

  # kubernetes-sigs/lws api/leaderworkerset/v1/leaderworkerset_types.go, and pkg/webhooks/
  - group: leaderworkerset.x-k8s.io
    kinds: {LeaderWorkerSet: spec}
    closed: true
    labels: {leaderworkerset.sigs.k8s.io/name: "{owner}"}
    pods:
      - name: leader
        template: [leaderWorkerTemplate.leaderTemplate, leaderWorkerTemplate.workerTemplate]
        count: [{field: replicas}]
        labels: {leaderworkerset.sigs.k8s.io/worker-index: "0"}
      - name: worker
        template: [leaderWorkerTemplate.workerTemplate]
        count: [{field: replicas}, {field: leaderWorkerTemplate.size, minus: 1}]
    doubts:
      - when:
          - field:
              - //metadata.annotations[leaderworkerset.sigs.k8s.io/exclusive-topology]
              - //metadata.annotations[leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology]
        why: Each group needs a domain of its exclusive topology to itself, and was placed without that rule
    refuses:
      - {when: [{field: leaderWorkerTemplate.size, is: ["0"]}], why: Its size must be at least 1}
      - when: [{field: leaderWorkerTemplate.subGroupPolicy.subGroupSize, above: leaderWorkerTemplate.size}]
        why: Its subGroupSize is above its size
      - when:
          - {field: replicas, default: 1, above: 0}
          - {field: rolloutStrategy.rollingUpdateConfiguration.maxUnavailable, is: &zero ["0", "0%"]}
          - {field: rolloutStrategy.rollingUpdateConfiguration.maxSurge, default: 0, is: *zero}
        why: &both-zero Its maxSurge and maxUnavailable are both 0
    upgrade:
      watches: [leaderWorkerTemplate]
      groups: replicas
      ways:
        - when: [{field: rolloutStrategy.rollingUpdateConfiguration.partition, default: 0, is: ["0"]}]
          beside: one
          surge: rolloutStrategy.rollingUpdateConfiguration.maxSurge
          default-surge: "0"
          unavailable: rolloutStrategy.rollingUpdateConfiguration.maxUnavailable
          default-unavailable: "1"
          cure: &stop-first Set maxUnavailable to 1, or keep room for one more replica.

  # kubernetes-sigs/jobset api/jobset/v1alpha2/jobset_types.go
  - group: jobset.x-k8s.io
    kinds: {JobSet: spec}
    closed: true
    labels: {jobset.sigs.k8s.io/jobset-name: "{owner}", jobset.sigs.k8s.io/replicatedjob-name: "{set}"}
    pods:
      - at: replicatedJobs.*
        name-from: name
        template: [template.spec.template]
        count:
          - {field: replicas}
          - {field: template.spec.parallelism, at-most: template.spec.completions}

  # kserve/kserve pkg/apis/serving/v1beta1/predictor.go, and config/configmap/inferenceservice.yaml
  - group: serving.kserve.io
    kinds: {InferenceService: spec}
    labels: {serving.kserve.io/inferenceservice: "{owner}", component: "{set}"}
    pods:
      - &component
        at: predictor
        name: predictor
        pod: [""]
        passes: true
        container: &served-by-a-runtime
          [model, huggingface, triton, pytorch, tensorflow, onnx, sklearn, xgboost, lightgbm, pmml, paddle, art]
        count: [{field: minReplicas, at-least: 1}]
        adds:
          # inference_service_defaults.go gives these to a container of one's own. A runtime may have others.
          - when: [{field: *served-by-a-runtime, absent: true}]
            requests: &one-core {cpu: "1", memory: 2Gi}
            limits: *one-core
          - {when: [{field: *served-by-a-runtime}], requests: *one-core, unsure: true}
          # pkg/webhook/admission/pod/accelerator_injector.go
          - gpu-selector:
              cloud.google.com/gke-accelerator: //metadata.annotations[serving.kserve.io/gke-accelerator]
          - gpu-selector: {cloud.google.com/gke-accelerator: "annotations[serving.kserve.io/gke-accelerator]"}
          - when:
              - field: &kserve-mode //metadata.annotations[serving.kserve.io/deploymentMode]
                default: Knative
                is: [Knative, Serverless]
            env: &knative-variables [PORT, K_SERVICE, K_CONFIGURATION, K_REVISION]
            fields: {enableServiceLinks: false}
        unknown:
          model: Its ServingRuntime may add requests, selectors and containers to its pods
          workerSpec: Its workerSpec adds pods on further nodes
      - {<<: *component, at: transformer, name: transformer}
      - {<<: *component, at: explainer, name: explainer}
    # pkg/controller/v1beta1/inferenceservice/reconcilers/. Without the annotation, the cluster picks the mode.
    upgrade:
      ignores:
        [minReplicas, maxReplicas, scaleTarget, scaleMetric, scaleMetricType, autoScaling, containerConcurrency,
         timeout, deploymentStrategy, canaryTrafficPercent]
      ways:
        - {when: [{field: deploymentStrategy.type, is: [Recreate]}], beside: nothing}
        - &kserve-rolls
          when: [{field: *kserve-mode, is: [Standard, RawDeployment]}]
          beside: one
          surge: deploymentStrategy.rollingUpdate.maxSurge
          default-surge: 25%
          unavailable: deploymentStrategy.rollingUpdate.maxUnavailable
          default-unavailable: 25%
          cure: Set deploymentStrategy.type to Recreate, or keep room for one more pod.
        - {<<: *kserve-rolls, when: [{field: deploymentStrategy}]}
        - when: [{field: *kserve-mode, is: [Knative, Serverless]}, {field: minReplicas, default: 1, above: 0}]
          beside: all
          cure: &second-revision Keep room for a second revision.
        - {beside: all, unsure: true}

  # kserve/kserve pkg/apis/serving/v1alpha1/llm_inference_service_types.go, and GetSize beside it
  - group: serving.kserve.io
    kinds: {LLMInferenceService: spec}
    unknown: {baseRefs: Its baseRefs merge other objects into it}
    pods:
      - &leader
        name: decode
        pod: [template, worker]
        count: [&replicas {field: replicas, at-least: scaling.minReplicas}]
      - &worker
        name: decode-worker
        if: worker
        pod: [worker]
        count:
          - *replicas
          - {field: [parallelism.data, parallelism.pipeline], divided-by: parallelism.dataLocal, minus: 1}
      - {<<: *leader, at: prefill, name: prefill}
      - {<<: *worker, at: prefill, name: prefill-worker}
    # pkg/controller/v1alpha2/llmisvc/: a LeaderWorkerSet with `worker`, or else a Deployment. The presets
    # that it merges in may set another strategy.
    upgrade:
      watches: [template, worker, parallelism, /model]
      groups: [replicas, scaling.minReplicas]
      ways:
        - &llm-rolls
          when: [{field: worker}]
          beside: one
          surge: rolloutStrategy.maxSurge
          default-surge: "0"
          unavailable: rolloutStrategy.maxUnavailable
          default-unavailable: "1"
          unsure: true
        - {<<: *llm-rolls, when: [], default-surge: 25%, default-unavailable: 25%}

  # knative/serving config/core/configmaps/autoscaler.yaml
  - group: serving.knative.dev
    kinds: {Service: spec.template, Configuration: spec.template}
    labels: {serving.knative.dev/service: "{owner}"}
    pods:
      - pod: [spec]
        passes: true
        count:
          - field: &initial-scale
              - metadata.annotations[autoscaling.knative.dev/initial-scale]
              - metadata.annotations[autoscaling.knative.dev/initialScale]
            at-least: &min-scale
              - metadata.annotations[autoscaling.knative.dev/min-scale]
              - metadata.annotations[autoscaling.knative.dev/minScale]
        wakes: [{field: spec}]
        # pkg/reconciler/revision/resources/, and config/core/configmaps/defaults.yaml
        adds: [{env: *knative-variables, fields: {enableServiceLinks: false}, sidecar: {cpu: 25m}}]
    refuses:  # pkg/apis/autoscaling/annotation_validation.go
      - when:
          - field: &max-scale
              - metadata.annotations[autoscaling.knative.dev/max-scale]
              - metadata.annotations[autoscaling.knative.dev/maxScale]
            above: 0
          - {field: *min-scale, above: *max-scale}
        why: Its min-scale is above its max-scale
    doubts:  # config/core/configmaps/features.yaml has all these switched off.
      - when: [{field: spec.nodeSelector, filled: true}]
        why: Knative refuses its nodeSelector unless kubernetes.podspec-nodeselector is enabled
      - when: [{field: spec.tolerations, filled: true}]
        why: Knative refuses its tolerations unless kubernetes.podspec-tolerations is enabled
      - when: [{field: spec.affinity, filled: true}]
        why: Knative refuses its affinity unless kubernetes.podspec-affinity is enabled
      - when: [{field: spec.runtimeClassName, filled: true}]
        why: Knative refuses its runtimeClassName unless kubernetes.podspec-runtimeclassname is enabled
      - when: [{field: spec.priorityClassName, filled: true}]
        why: Knative refuses its priorityClassName unless kubernetes.podspec-priorityclassname is enabled
      - when: [{field: spec.schedulerName, filled: true}]
        why: Knative refuses its schedulerName unless kubernetes.podspec-schedulername is enabled
      - when: [{field: spec.initContainers, filled: true}]
        why: Knative refuses its initContainers unless kubernetes.podspec-init-containers is enabled
      - at: spec.volumes.*
        when: [{field: persistentVolumeClaim}]
        why: Knative refuses its volume claim unless kubernetes.podspec-persistent-volume-claim is enabled
    # The old revision keeps its min-scale until the new one is ready: ScaleBounds in
    # pkg/apis/autoscaling/v1alpha1/pa_lifecycle.go. Without one it may scale to zero first.
    upgrade:
      ways:
        - when: [{field: *min-scale, above: 0}, {field: *initial-scale, absent: true}]
          beside: all
          cure: *second-revision
        - {beside: all, unsure: true}

  # volcano-sh/volcano staging/src/volcano.sh/apis/pkg/apis/batch/v1alpha1/job.go, and
  # pkg/webhooks/admission/jobs/
  - group: batch.volcano.sh
    kinds: {Job: spec}
    closed: true
    labels: {volcano.sh/job-name: "{owner}", volcano.sh/task-spec: "{set}"}
    must-fit: minAvailable
    pods:
      - at: tasks.*
        name-from: name
        template: [template]
        count: [{field: replicas, default: 0}]
        must-fit: minAvailable
        adds: [{inherits: {priorityClassName: /priorityClassName}}]  # pkg/controllers/job/job_controller_util.go
    refuses:
      - when: [{field: minAvailable, above: replicas, summed-over: tasks.*}]
        why: Its minAvailable is above the replicas of all its tasks
      - at: tasks.*
        when: [{field: minAvailable, above: replicas}]
        why: A task's minAvailable is above its replicas
    upgrade:
      watches: [template]
      ways: [{beside: refused, cure: "Rename the Job, so that it is replaced."}]

  # NVIDIA/k8s-nim-operator api/apps/v1alpha1/nimservice_types.go. What it makes has maxSurge 0 (manifests/).
  - group: apps.nvidia.com
    kinds: {NIMService: spec}
    labels: {app: "{owner}"}
    unknown: {draResources: Its draResources ask for devices}
    pods:
      - unless: scale.enabled
        placement: ""
        resources: resources
        default-requests: {}
        count: [{field: replicas}, {field: multiNode.parallelism.pipeline}]
        adds: &nim-gpus  # addGPUResources in internal/controller/platform/standalone/nimservice.go
          - when: [{field: multiNode}, &no-claims {field: draResources, absent: true}]
            gpus: multiNode.parallelism.tensor
          - {when: [&cached-profile {field: storage.nimCache.profile, filled: true}, *no-claims], gpus: 1}
      - if: scale.enabled
        placement: ""
        resources: resources
        default-requests: {}
        count: [{field: scale.hpa.minReplicas}, {field: multiNode.parallelism.pipeline}]
        adds: *nim-gpus
    doubts:
      - when:
          - {field: multiNode, absent: true}
          - {field: ["resources.limits[nvidia.com/gpu]", "resources.requests[nvidia.com/gpu]"], absent: true}
          - *cached-profile
        why: Its cached profile decides how many GPUs a pod gets, and one was assumed
      - when: [{field: [resources, multiNode, draResources], absent: true}]
        why: It sets no resources, so the size of its pods is unknown

  # ai-dynamo/dynamo deploy/operator/api/. Version v1alpha1 has `services`, and v1beta1 has `components`.
  - group: nvidia.com
    kinds: {DynamoGraphDeployment: spec}
    surges: true
    pods:
      - at: services.*
        pod: [extraPodSpec]
        container: [extraPodSpec.mainContainer]
        resources: resources
        default-requests: {}
        count: &nodes [{field: replicas}, {field: multinode.nodeCount}]
      - {at: components.*, name-from: name, template: [podTemplate], default-requests: {}, count: *nodes}

  # vllm-project/aibrix api/orchestration/v1alpha1/roleset_types.go
  - group: orchestration.aibrix.ai
    kinds: {StormService: spec}
    labels: {storm-service-name: "{owner}", role-name: "{set}"}
    pods:
      - at: template.spec.roles.*
        name-from: name
        template: [template]
        count: [{field: /replicas}, {field: replicas}, {field: podGroupSize}]

  # argoproj/argo-rollouts pkg/apis/rollouts/v1alpha1/types.go
  - group: argoproj.io
    kinds: {Rollout: spec}
    closed: true
    template-from: workloadRef
    pods:
      - {template: [template], count: [{field: replicas}]}
    refuses:  # pkg/apis/rollouts/validation/validation.go
      - when: [{field: [strategy.canary, strategy.blueGreen], absent: true}]
        why: It needs strategy.canary or strategy.blueGreen
      - when: [{field: strategy.canary}, {field: strategy.blueGreen}]
        why: It has both strategy.canary and strategy.blueGreen
      - when: [{field: strategy.canary.maxSurge, is: *zero}, {field: strategy.canary.maxUnavailable, is: *zero}]
        why: *both-zero
    upgrade:  # utils/replicaset/replicaset.go and canary.go
      watches: [template]
      ways:
        - when: [{field: strategy.blueGreen}]
          beside: all
          cure: Keep room for twice its replicas, or use a canary with maxUnavailable 1.
        - when: [{field: strategy.canary.trafficRouting}, {field: strategy.canary.dynamicStableScale, is: ["true"]}]
          beside: one
          unsure: true
        - when: [{field: strategy.canary.trafficRouting}]
          beside: all
          cure: Keep room for twice its replicas, or set dynamicStableScale.
        - beside: one
          surge: strategy.canary.maxSurge
          default-surge: 25%
          unavailable: strategy.canary.maxUnavailable
          default-unavailable: 25%
          cure: *stop-first

  # kedacore/keda apis/keda/v1alpha1/scaledjob_types.go
  - group: keda.sh
    kinds: {ScaledJob: spec}
    apart: true
    closed: true
    pods:
      - template: [jobTargetRef.template]
        count: [{field: jobTargetRef.parallelism, at-most: jobTargetRef.completions}]
  # CheckReplicaCountBoundsAreValid in apis/keda/v1alpha1/scaledobject_types.go
  - group: keda.sh
    kinds: {ScaledObject: spec}
    refuses:
      - when: [{field: minReplicaCount, above: maxReplicaCount}]
        why: Its minReplicaCount is above its maxReplicaCount
      - when: [{field: idleReplicaCount, at-least: minReplicaCount}, {field: minReplicaCount, above: 0}]
        why: Its idleReplicaCount must be below its minReplicaCount

  # kaito-project/kaito api/v1beta1/workspace_types.go, and pkg/workspace/inference/preset_inferences.go.
  # Each pod has a node to itself. KAITO sets the taints of the nodes that it adds, so none counts here.
  - group: kaito.sh
    kinds: {Workspace: ""}
    labels: {kaito.sh/workspace: "{owner}"}
    unknown: {"": "What its preset needs is unknown, and its operator may pick another number of nodes"}
    pods:
      - template: [inference.template]
        default-requests: {}
        count: [{field: resource.count}]
        adds:
          - {when: [{field: [inference.template, resource.partition], absent: true}], gpus: 1}
          - selector: {node.kubernetes.io/instance-type: resource.instanceType}
            fields: {tolerations: [{operator: Exists}]}
          - when: [{field: resource.instanceType, filled: true}]
            fields:
              affinity:
                podAntiAffinity:
                  requiredDuringSchedulingIgnoredDuringExecution:
                    - topologyKey: kubernetes.io/hostname
                      labelSelector: {matchExpressions: [{key: kaito.sh/workspace, operator: Exists}]}

  # The pods of these depend on what is not in the object.
  # substratusai/kubeai api/k8s/v1/model_types.go
  - group: kubeai.org
    kinds: {Model: spec}
    unknown: {"": Its resourceProfile is defined in the operator's values}
  - group: apps.nvidia.com
    kinds: {NIMPipeline: spec, NIMCache: spec}
    unknown: {"": Its operator makes further workloads from it}
  - group: argoproj.io
    kinds: {Application: spec, ApplicationSet: spec}
    unknown: &elsewhere {"": It deploys from a source that was not fetched}
  - {group: helm.toolkit.fluxcd.io, kinds: {HelmRelease: spec}, unknown: *elsewhere}
  - {group: kustomize.toolkit.fluxcd.io, kinds: {Kustomization: spec}, unknown: *elsewhere}

  # These are blueprints for other objects, and have no pods of their own.
  - group: serving.kserve.io
    kinds: {ServingRuntime: spec, ClusterServingRuntime: spec, LLMInferenceServiceConfig: spec}
  - group: trainer.kubeflow.org
    kinds: {TrainingRuntime: spec, ClusterTrainingRuntime: spec}

# These groups and kinds name GPUs or replicas to limit or to provide them, and ask for none.
not-workloads:
  - karpenter.sh
  - kueue.x-k8s.io
  - scheduling.volcano.sh
  - scheduling.run.ai
  - cloud.google.com
  - autoscaling.aibrix.ai
  - resource.nvidia.com/ComputeDomain

# The kinds that raise the `replicas` of their `spec.scaleTargetRef` to a `floor`, which has a `default`.
# With `wakes`, a target that has no replicas is raised too. A scaler with the field `unless` is left out.
# The annotation `held-at` takes the floor's place, and with one of `paused` nothing is raised.
scalers:
  # https://kubernetes.io/docs/tasks/run-application/horizontal-pod-autoscale/
  autoscaling/HorizontalPodAutoscaler: {floor: spec.minReplicas, default: 1}
  # kedacore/keda apis/keda/v1alpha1/scaledobject_types.go
  keda.sh/ScaledObject:
    floor: spec.minReplicaCount
    default: 0
    wakes: true
    held-at: autoscaling.keda.sh/paused-replicas
    paused: [autoscaling.keda.sh/paused, autoscaling.keda.sh/paused-scale-out]
  # vllm-project/aibrix api/autoscaling/v1alpha1/podautoscaler_types.go
  autoscaling.aibrix.ai/PodAutoscaler: {floor: spec.minReplicas, default: 1, unless: spec.subTargetSelector}

# The names under which these install by default: Volcano, KAI, Run:ai, kubernetes-sigs/scheduler-plugins,
# YuniKorn, Koordinator, HAMi and AWS Neuron's scheduler extension.
schedulers:
  - volcano
  - kai-scheduler
  - runai-scheduler
  - scheduler-plugins-scheduler
  - yunikorn
  - koord-scheduler
  - hami-scheduler
  - my-scheduler

# The kinds that make a ResourceClaimTemplate, with the field that holds its name.
claim-template-makers:
  # NVIDIA/k8s-dra-driver-gpu api/nvidia.com/resource/v1beta1/computedomain.go
  resource.nvidia.com/ComputeDomain: spec.channel.resourceClaimTemplate.name

# The kinds that make a Secret, by group and kind, with the fields that may hold its name.
secret-makers:
  cert-manager.io/Certificate: [spec.secretName]
  external-secrets.io/ExternalSecret: [spec.target.name, metadata.name]
  bitnami.com/SealedSecret: [spec.template.metadata.name, metadata.name]
