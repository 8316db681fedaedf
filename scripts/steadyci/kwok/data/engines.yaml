# What the checks of a pod's start know about model servers, operators and nodes. docs/checks.md has the rules.
# A source is a GitHub repository and a path in it. None of this was run on a GPU.
#
# images: a pattern for the images that start the server when a container has no `command`.
# programs: the words that start it, after any `python`.
# flags: the names of each setting. The last one on a command line counts.
#   tensor, pipeline, context: their product is the number of ranks, each of which needs a GPU.
#   copies, local-copies: how many times all the ranks run, in all and in this pod.
#   nodes: over how many pods the ranks are spread.    backend: what starts the ranks.
#   sharded: when true, there are at least two ranks.  config: a file that may hold any other setting.
# variables: the variable that stands for a setting whose flag is absent.
# argparse: a flag may be shortened, and a word with a space in it is not read as a flag.
# host, port: where it listens by default. `image-port` holds in its `images`. With no `port`, others are unknown.
# other-ports: it may answer on these too.
# spread-copies: a pattern for the flags with which `copies` need not all have GPUs of their own in this pod.
# other-ranks, other-listeners: patterns for the flags with which our rules for ranks, or for ports, do not hold.
# ray: it can run its ranks on the GPUs of other pods, through Ray.
# dtypes: the least compute capability at which it accepts each value of `dtype`.
# link: the name of a Service whose variable NAME_PORT it reads as a number. `link-is-fatal`: in every version.
engines:
  # vllm-project/vllm at 0.36.0: vllm/engine/arg_utils.py, vllm/utils/argparse_utils.py, vllm/config/parallel.py
  # (ranks), vllm/platforms/cuda.py (bfloat16) and vllm/envs.py (VLLM_PORT)
  vLLM:
    images: (^|/)vllm/vllm-openai(-rocm)?([:@]|$)
    programs: [vllm serve, -m vllm.entrypoints.openai.api_server]
    argparse: true
    flags:
      tensor: [--tensor-parallel-size, -tp]
      pipeline: [--pipeline-parallel-size, -pp]
      context: [--prefill-context-parallel-size, -pcp]
      copies: [--data-parallel-size, -dp]
      local-copies: [--data-parallel-size-local, -dpl]
      nodes: [--nnodes, -n]
      backend: [--distributed-executor-backend]
      dtype: [--dtype]
      host: [--host]
      port: [--port]
      config: [--config]
    host: 0.0.0.0
    port: 8000
    image-port: 8000
    spread-copies: --data-parallel-(?!size$).*|-dp.+|--headless
    other-ranks: --data-parallel-backend|-dpb|--worker-use-ray|--device.*
    other-listeners: --headless|--uds|--grpc|.*multi-port.*
    ray: true
    dtypes: {bfloat16: "8.0"}
    link: vllm
    link-is-fatal: true

  # sgl-project/sglang at 1.0.1: python/sglang/srt/arg_groups/fields/{parallel,serving}.py. Its image starts a shell.
  # python/sglang/srt/environ.py only warns of a SGLANG_PORT that is no number, where older versions stop.
  SGLang:
    programs: [sglang serve, -m sglang.launch_server]
    argparse: true
    flags:
      tensor: [--tp-size, --tensor-parallel-size]
      pipeline: [--pp-size, --pipeline-parallel-size]
      copies: [--dp-size, --data-parallel-size]
      nodes: [--nnodes]
      host: [--host]
      port: [--port]
      config: [--config]
    host: 127.0.0.1
    port: 30000
    other-ports: [8998]  # The bootstrap server of a prefill worker.
    spread-copies: .*(dp-att|attn|attention-.*size|moe-d|dwdp).*
    other-ranks: --use-ray|--device
    other-listeners: .*grpc.*
    link: sglang

  # huggingface/text-generation-inference at db931fcf: launcher/src/main.rs, Dockerfile and tgi-entrypoint.sh
  TGI:
    images: (^|/)huggingface/text-generation-inference(?!.*(trtllm|neuron|llamacpp))([:@]|$)
    programs: [text-generation-launcher]
    flags:
      tensor: [--num-shard]
      sharded: [--sharded]
      host: [--hostname]
      port: [--port, -p]
    variables: {tensor: NUM_SHARD, sharded: SHARDED, port: PORT}
    host: 0.0.0.0
    image-port: 80
    other-ports: [9000, 29500]  # Its metrics, and its first shard.

# Flags of these servers that end so take a value. After any other, a word that we cannot read may hold more flags.
takes-value: >-
  --(?!enable|disable|no-|skip|use-|trust)(.*-)?(model|id|name|key|len|length|tokens|seqs|rank|addr|address|dir|path|size|port|utilization|static|config|parser|template|format|dtype|quantization|quantize|revision|tokenizer|backend)

# What operators do to the pod templates of their kinds. Any other may change all.
operators:
  # These add only labels and variables.
  # kubernetes-sigs/lws pkg/webhooks/pod_webhook.go. Unconfirmed for the other two.
  keep-template: [leaderworkerset.x-k8s.io/LeaderWorkerSet, jobset.x-k8s.io/JobSet, argoproj.io/Rollout]
  # These may add ports, volumes and containers too, and run a container's command as it is written.
  # Unconfirmed. KubeRay is not among them: it joins the words and gives them to a shell
  # (ray-project/kuberay ray-operator/controllers/ray/common/pod.go).
  # Nor is a kind whose operator adds to the command line, as those of LLMInferenceService, NIM and Dynamo do.
  keep-command: [kubeflow.org/PyTorchJob, batch.volcano.sh/Job, orchestration.aibrix.ai/StormService,
    serving.knative.dev/Service, serving.kserve.io/InferenceService]

# The paths that a node's image or its drivers bring. Unconfirmed for any one image.
node-paths:
  folders: [/, /home, /mnt, /opt, /root, /srv, /tmp, /var, /var/lib, /var/tmp]
  trees: [/bin, /boot, /dev, /etc, /lib, /lib64, /proc, /run, /sbin, /sys, /usr, /var/log, /var/run,
    /var/lib/kubelet, /var/lib/containerd, /var/lib/docker, /opt/cni, /opt/amazon, /opt/rocm, /home/kubernetes]
