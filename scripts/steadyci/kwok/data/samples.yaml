# Samples for a chart's values, by what their keys usually mean in Kubernetes' own objects.
#
# A key has a meaning if its last words are one of `names`: `extraVolumes` and `extra_volumes` are volumes.
# A sample is blamed for a fault only when none of the other `shapes` does better. A text such as "true" or
# "1" shows a template that forgets to quote, and a second entry shows one that indents only the first.
#
# `made-up` and `MADE_UP` get an ending that differs for each value, and so does the port 20000.
samples:
  - names: [annotations, labels, node selector, match labels]
    shapes:
      - {example.com/made-up-a: "true", example.com/made-up-b: made-up}
      - [made-up-a, made-up-b]
      - "example.com/made-up: made-up"
  - names: [env, envs, env vars, environment, environment variables]
    shapes:
      - [{name: MADE_UP_A, value: "1"}, {name: MADE_UP_B, value: made-up}]
      - {MADE_UP_A: "1", MADE_UP_B: made-up}
      - {MADE_UP_A: {value: "1"}, MADE_UP_B: {value: made-up}}
  - names: [env from, envs from]
    shapes:
      - [{configMapRef: {name: made-up-a}}, {secretRef: {name: made-up-b}}]
      - [made-up-a, made-up-b]
      - {configMapRef: {name: made-up}}
  - names: [value from]
    shapes:
      - {secretKeyRef: {name: made-up, key: made-up}}
  - names: [args, arguments, flags]
    shapes:
      - [--made-up, "1"]
      - {made-up-a: "1", made-up-b: made-up}
      - --made-up
  - names: [command]
    shapes:
      - [made-up, --made-up]
      - made-up
  - names: [pull secrets]
    shapes:
      - [{name: made-up-a}, {name: made-up-b}]
      - [made-up-a, made-up-b]
      - made-up
  - names: [tolerations]
    shapes:
      - [{key: made-up-a, operator: Equal, value: "true", effect: NoSchedule}, {key: made-up-b, operator: Equal, value: made-up, effect: NoSchedule}]
  - names: [affinity]
    shapes:
      - nodeAffinity: &node-affinity
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: made-up, operator: Exists}]}]
      - *node-affinity
      - &pod-affinity
        requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: made-up, labelSelector: {matchLabels: {example.com/made-up: made-up}}}
      - None
  - names: [node affinity]
    shapes: [*node-affinity]
  - names: [pod affinity, anti affinity]
    shapes: [*pod-affinity, soft]
  - names: [node selector terms]
    shapes:
      - [{matchExpressions: [{key: made-up, operator: Exists}]}]
  - names: [spread constraints]
    shapes:
      - [{maxSkew: 1, topologyKey: made-up-a, whenUnsatisfiable: ScheduleAnyway}, {maxSkew: 1, topologyKey: made-up-b, whenUnsatisfiable: ScheduleAnyway}]
  - names: [resources]
    shapes:
      - {limits: {cpu: "1", memory: 1Gi}, requests: {cpu: "1", memory: 1Gi}}
      - {requests: {storage: 1Gi}}
      - {cpu: "1", memory: 1Gi}
  - names: [limits, requests]
    shapes:
      - {cpu: "1", memory: 1Gi}
  - names: [security context]
    shapes:
      - {runAsUser: 1000, runAsGroup: 1000}
  - names: [probe]
    shapes:
      - {httpGet: {path: /made-up, port: 20000}, periodSeconds: 5}
      - {initialDelaySeconds: 5, periodSeconds: 5}
      - {path: /made-up, port: 20000}
  - names: [lifecycle, lifecycle hooks]
    shapes:
      - {preStop: {exec: {command: [made-up]}}, postStart: {exec: {command: [made-up]}}}
  - names: [volumes]
    shapes:
      - [{name: made-up-a, emptyDir: {}}, {name: made-up-b, emptyDir: {}}]
  - names: [mounts]
    shapes:
      - [{name: made-up-a, mountPath: /made-up-a}, {name: made-up-b, mountPath: /made-up-b}]
  - names: [containers, sidecars]
    shapes:
      - [{name: made-up-a, image: made-up}, {name: made-up-b, image: made-up}]
  - names: [ports]
    shapes:
      - [{name: made-up, containerPort: 20000, protocol: TCP}]
      - [{name: made-up, port: 20000, targetPort: 20000, protocol: TCP}]
      - [{port: 20000, protocol: TCP}]
      - [20000]
      - {made-up: 20000}
  - names: [host aliases]
    shapes:
      - [{ip: 192.0.2.1, hostnames: [made-up]}, {ip: 192.0.2.2, hostnames: [made-up]}]
  - names: [dns config]
    shapes:
      - {searches: [made-up], options: [{name: ndots, value: "1"}]}
  - names: [strategy]
    shapes:
      - {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1}}
      - RollingUpdate
  - names: [rolling update]
    shapes:
      - {maxUnavailable: 1}
  - names: [selector]
    shapes:
      - {matchLabels: {example.com/made-up: made-up}}
      - {example.com/made-up: made-up}
      - made-up
  - names: [tls]
    shapes:
      - [{secretName: made-up-a, hosts: [made-up-a.example.com]}, {secretName: made-up-b, hosts: [made-up-b.example.com]}]
  - names: [objects, manifests, extra deploy]
    shapes:
      - [{apiVersion: v1, kind: ConfigMap, metadata: {name: made-up-a}}, {apiVersion: v1, kind: ConfigMap, metadata: {name: made-up-b}}]
      - ["{apiVersion: v1, kind: ConfigMap, metadata: {name: made-up}}"]
      - {made-up: {apiVersion: v1, kind: ConfigMap, metadata: {name: made-up}}}
  - names: [access modes]
    shapes: [[ReadWriteOnce]]
  - names: [source ranges]
    shapes: [[192.0.2.0/24, 198.51.100.0/24]]
  - names: [ips]
    shapes: [[192.0.2.1, 192.0.2.2]]
  - names: [ip families]
    shapes: [[IPv4]]
  - names: [ip]
    shapes: [192.0.2.1]
  - names: [pull policy]
    shapes: [Always]
  - names: [node port]
    shapes: [30080, "30080"]
  - names: [port]
    shapes: [20000, "20000", made-up]
  - names: [replicas, count, seconds, percentage, limit, threshold, min available, max unavailable, max surge]
    shapes: [2, "2", 1Gi]
  - names: [size, memory, storage, size limit]
    shapes: [1Gi, 2]
  - names: [cpu]
    shapes: ["1", 1]
  - names: [path, dir, directory]
    shapes: [/made-up]
  - names: [url, uri, endpoint]
    shapes: ["https://made-up.example.com"]
  - names: [interval, timeout]
    shapes: [30s, 30]
  - names: [api version]
    shapes: [made-up.example.com/v1]
  - names: [enabled, enable, create, read only, optional]
    shapes: [true]
