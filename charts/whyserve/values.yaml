image:
  # Where you pushed the targets of deploy/Dockerfile, tagged VERSION-gateway, VERSION-cpu and VERSION-cuda.
  repository: whyserve
  # Empty means the chart's appVersion.
  version: ""
  pullPolicy: IfNotPresent
  # Names of secrets.
  pullSecrets: []

# The models come from the first of `objectStore.source`, `volume` and `claim` that is set.
models:
  objectStore:
    # Where rclone finds the repository, such as ":s3:bucket/models". Each pod keeps a copy.
    source: ""
    # rclone's options as variables, such as RCLONE_S3_ENDPOINT.
    env: {}
    # A secret with more of them, such as RCLONE_S3_SECRET_ACCESS_KEY.
    secret: ""
    intervalSeconds: 60
    image: rclone/rclone:1.73
    resources:
      requests: {cpu: 50m, memory: 128Mi}
  # Any volume source, such as {persistentVolumeClaim: {claimName: models}}.
  volume: {}
  # A claim that the chart makes, and that outlives the release.
  claim:
    size: 20Gi
    storageClass: ""
    accessMode: ReadWriteMany

gateway:
  # Used when autoscaling is off.
  replicas: 2
  autoscaling:
    enabled: true
    minReplicas: 2
    maxReplicas: 8
    # Of the CPU request. A gateway's event loop can use one core.
    targetCPUPercent: 60
  # Pods that a node drain may take at once.
  maxUnavailable: 1
  # After SIGTERM it serves this long while load balancers drop it, and then gives running calls the grace.
  drainSeconds: 10
  graceSeconds: 20
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 2Gi}
  # More options of `whyserve gateway`, such as ["--cache-seconds=3600"].
  args: []
  # Added to the pod's spec: nodeSelector, tolerations, affinity, priorityClassName and the like.
  pod: {}
  service:
    type: ClusterIP
    annotations: {}
  tls:
    enabled: true
    # A secret with tls.crt and tls.key. Empty makes a certificate and its authority.
    existingSecret: ""
    # Whether that secret has the ca.crt that the monitor and `helm test` should trust.
    hasCA: true
    # A name in that certificate that reaches the gateway. Empty means its service's.
    serverName: ""
    # More names for a certificate that the chart makes.
    extraNames: []
    # A secret whose ca.crt signs the callers' certificates. It turns on mutual TLS.
    clientCASecret: ""

auth:
  # API keys by their hashes, as `whyserve keys create` writes them. The chart adds admin, monitor and helm-test.
  keys: []
  # A secret with keys.yaml, and the plain monitor-key and test-key, in place of all those.
  existingSecret: ""

audit:
  # off, hashes or values.
  mode: hashes
  # How long callers' data is kept. Null means for ever.
  retentionDays: null
  # Records wait in the spool while the store is down.
  spoolMegabytes: 512
  # All gateways share this claim, so that one ships what another left. It needs file locks.
  spoolClaim:
    size: 5Gi
    storageClass: ""
    accessMode: ReadWriteMany
  # Any volume source in its place. With {emptyDir: {}}, records that still wait are lost with their pod.
  spoolVolume: {}

ingress:
  enabled: false
  className: ""
  host: ""
  # The certificate that the ingress controller shows.
  tlsSecret: ""
  # Tell your controller here that the backend speaks gRPC.
  annotations: {}

# The same for the HTTP port, which has the JSON, KServe and Open Inference calls.
httpIngress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}

grpcRoute:
  enabled: false
  parentRefs: []
  hostnames: []

# Each service is a Ray Serve application, and takes from `defaults` what it does not set.
services:
  defaults:
    minReplicas: 1
    maxReplicas: 4
    # What a replica reserves on a worker.
    cpus: 1
    # The part of a GPU, and of its memory. Only the services for images and texts can use one.
    gpuShare: 0
    # It scales to hold this many calls for each replica, after these delays.
    targetCalls: 4
    upscaleSeconds: 5
    downscaleSeconds: 120
  inference: {}
  attribution: {maxReplicas: 16}
  robustness: {}
  surrogate: {}
  dialogue: {minReplicas: 0}
  feedback: {minReplicas: 0}
  media-inference: {minReplicas: 0}
  media-attribution: {minReplicas: 0}
  media-robustness: {minReplicas: 0}
  media-surrogate: {minReplicas: 0}
  media-dialogue: {minReplicas: 0}
  media-feedback: {minReplicas: 0}
  concepts: {minReplicas: 0}

jobs:
  # Jobs that run at once. Each takes a CPU and the GPU share.
  slots: 2
  gpuShare: 0
  # Let workers write to a shared `models.volume` or `claim`, as training under feedback must.
  writeModels: false

ray:
  # That in the image.
  version: 2.61.0
  # TLS from the gateway to Serve, which a sidecar in each Ray pod ends.
  encryptHop: false
  proxy:
    image: nginx:1.30-alpine
    resources:
      requests: {cpu: 100m, memory: 64Mi}
  # Ray adds workers when replicas find no place, and removes those that idle this long.
  autoscaling: true
  idleSeconds: 300
  head:
    resources:
      requests: {cpu: "1", memory: 4Gi}
      limits: {memory: 4Gi}
    pod: {}
  # Groups of workers, under any names. One with `gpus` runs the CUDA image; one with maxReplicas 0 is left out.
  workers:
    cpu:
      minReplicas: 2
      maxReplicas: 10
      resources:
        requests: {cpu: "4", memory: 8Gi}
        limits: {memory: 8Gi}
    gpu:
      minReplicas: 0
      maxReplicas: 0
      gpus: 1
      resources:
        requests: {cpu: "4", memory: 16Gi}
        limits: {memory: 16Gi}
      pod:
        tolerations:
          - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  # Added to the RayService's rayClusterConfig, such as gcsFaultToleranceOptions or tlsOptions.
  cluster: {}

redis:
  # With neither this nor an external one, each gateway has a cache and rate limits of its own.
  bundled: true
  tls: true
  image: redis:8
  maxMemory: 1gb
  resources:
    requests: {cpu: 250m, memory: 1536Mi}
    limits: {memory: 1536Mi}
  pod: {}
  external:
    # A secret whose `url` is used in place of the bundled server.
    secret: ""
    # A secret whose ca.crt appears as /etc/whyserve/redis/ca.crt, for the URL's ssl_ca_certs.
    caSecret: ""

# The bundled server takes only TLS.
postgresql:
  image: postgres:17
  size: 20Gi
  storageClass: ""
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 2Gi}
  pod: {}
  external:
    # A secret whose `url` is used in place of the bundled server.
    secret: ""
    # A secret whose ca.crt must have signed the server's certificate.
    caSecret: ""

secrets:
  # A secret with backend-secret, auth_token, redis-password and postgresql-password. Empty makes one.
  existingSecret: ""
  # A secret with ca.crt, tls.crt and tls.key for Serve, Redis and PostgreSQL. Empty makes one.
  existingInternalTLS: ""

networkPolicy:
  enabled: true
  # Peers that may call the gateway. Empty means all.
  clients: []
  monitors:
    - namespaceSelector: {}
      podSelector:
        matchLabels: {app.kubernetes.io/name: prometheus}
  operator:
    - namespaceSelector: {}
      podSelector:
        matchExpressions:
          - {key: app.kubernetes.io/name, operator: In, values: [kuberay-operator, kuberay]}
  # Lets the pods reach only each other, DNS and the rules in `egress`. Ray's autoscaler needs the API server there.
  restrictEgress: false
  egress: []

monitoring:
  # PodMonitors and a PrometheusRule, for the Prometheus operator.
  enabled: false
  interval: 30s
  # Those by which your Prometheus selects them.
  labels: {}
  # A ConfigMap with the label that Grafana's sidecar looks for.
  dashboard: false

logFormat: json
# An OTLP/gRPC collector for traces, such as http://collector.monitoring:4317.
otlpEndpoint: ""
# Variables for the gateway and the replicas, such as WHYSERVE_DISABLED_METHODS.
env: {}
# The same from Secrets, such as a remote model's token: WHYSERVE_REMOTE_KEY: {secret: tokens, key: loans}
secretEnv: {}
serviceAccount:
  # For a cloud's workload identity.
  annotations: {}

test:
  # A model, and an input as `whyserve explain` takes it, for `helm test` to explain.
  model: ""
  input: ""
  # With mutual TLS, a secret with the tls.crt and tls.key of a caller.
  clientSecret: ""
