version: 1
service: eks
pools:
  - {name: web, instance-type: m6i.xlarge, min: 1, max: 3}
  - name: train
    instance-type: p5.48xlarge
    max: 2
    labels: {team: ml}
    taints: ["dedicated=train:NoSchedule"]
    spot: true
    disk: 500Gi
    zones: [eu-west-1b]
    max-pods: 40
    efa: true
  - {name: own, instance-type: z1.big, max: 1, cpu: 8, memory: 32Gi, arch: arm64, accelerator: l4, gpus: 2}
