{{/* Serve's config. The arguments are those of whyserve.serving.applications. */}}
{{- define "whyserve.serveConfig" -}}
proxy_location: EveryNode
http_options: {host: 0.0.0.0, port: 8000}
grpc_options:
  port: 9000
  grpc_servicer_functions: [whyserve.serving.ingress.add_servicer]
  enable_reflection: false
logging_config: {encoding: {{ upper .Values.logFormat }}, log_level: WARNING, enable_access_log: false}
applications:
  {{- range $name, $own := omit .Values.services "defaults" }}
  {{- $media := or (hasPrefix "media-" $name) (eq $name "concepts") }}
  {{- $settings := deepCopy $.Values.services.defaults }}
  {{- range $key, $value := $own }}{{ $_ := set $settings $key $value }}{{ end }}
  {{- $share := ternary $settings.gpuShare 0 $media }}
  {{- include "whyserve.requireOrder" (list (print "services." $name) $settings) }}
  {{- include "whyserve.requirePlace" (list $ (print "services." $name) $settings.cpus $share) }}
  - name: {{ $name }}
    route_prefix: /{{ $name }}
    import_path: whyserve.serving.applications:build
    args:
      service: {{ trimPrefix "media-" $name }}
      media: {{ $media }}
      repo: /models
      min_replicas: {{ $settings.minReplicas }}
      max_replicas: {{ $settings.maxReplicas }}
      cpus: {{ $settings.cpus }}
      gpu_share: {{ $share }}
      target_calls: {{ $settings.targetCalls }}
      upscale_seconds: {{ $settings.upscaleSeconds }}
      downscale_seconds: {{ $settings.downscaleSeconds }}
  {{- end }}
  {{- include "whyserve.requirePlace" (list . "jobs" 1 .Values.jobs.gpuShare) }}
  - name: jobs
    route_prefix: /jobs
    import_path: whyserve.serving.applications:build_jobs
    args: {repo: /models, slots: {{ .Values.jobs.slots }}, gpu_share: {{ .Values.jobs.gpuShare }}}
{{- end -}}

{{/* The CPUs that KubeRay gives Ray for a group's worker. */}}
{{- define "whyserve.cpus" -}}
{{- $quantity := dig "limits" "cpu" .resources.requests.cpu .resources | toString -}}
{{- divf (trimSuffix "m" $quantity) (hasSuffix "m" $quantity | ternary 1000 1) | ceil -}}
{{- end -}}

{{/* A replica that fits no worker would wait for ever. Takes (list $ PATH CPUS GPU-SHARE). */}}
{{- define "whyserve.requirePlace" -}}
{{- $cpus := float64 (index . 2) -}}
{{- $share := float64 (last .) -}}
{{- $fits := false -}}
{{- range (first .).Values.ray.workers -}}
{{- $fits = or $fits (and .maxReplicas (ge (include "whyserve.cpus" . | float64) $cpus) (ge (float64 .gpus) $share)) -}}
{{- end -}}
{{- if not $fits -}}
{{- fail (printf "%s: no group in ray.workers with maxReplicas above 0 has %v CPUs and %v of a GPU" (index . 1) $cpus $share) -}}
{{- end -}}
{{- end -}}

{{/* whyserve.serving.launcher gives these to every node that it starts. A test holds the two together. */}}
{{- define "whyserve.rayEnv" -}}
- {name: HOME, value: /home/whyserve}
- {name: RAY_USAGE_STATS_ENABLED, value: "0"}
- {name: RAY_USAGE_STATS_REPORT_URL, value: "http://127.0.0.1:9"}
- {name: RAY_ENABLE_UV_RUN_RUNTIME_ENV, value: "0"}
- {name: RAY_AUTH_MODE, value: token}
- {name: RAY_worker_niceness, value: "0"}
- {name: RAY_SERVE_USE_GRPC_BY_DEFAULT, value: "1"}
- {name: RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD, value: "0"}
- {name: RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP, value: "0"}
- {name: RAY_SERVE_CONTROL_LOOP_INTERVAL_S, value: "0.25"}
- {name: RAY_SERVE_METRICS_EXPORT_INTERVAL_MS, value: "5000"}
- {name: RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH, value: "134217728"}
- {name: RAY_SERVE_GRPC_MAX_MESSAGE_SIZE, value: "134217728"}
{{- end -}}

{{/* A Ray pod. Takes (list $ GROUP IS-HEAD). */}}
{{- define "whyserve.rayPod" -}}
{{- $ := first . -}}
{{- $group := index . 1 -}}
{{- $head := last . -}}
{{- $models := not (and $head $.Values.models.objectStore.source) -}}
{{- $resources := deepCopy $group.resources -}}
{{- with $group.gpus -}}
{{- $resources = merge $resources (dict "limits" (dict "nvidia.com/gpu" (toString .))) -}}
{{- end -}}
{{- $own := dict -}}
{{- if $head -}}
{{- $own = dict "serviceAccountName" (printf "%s-head" (include "whyserve.name" $)) "automountServiceAccountToken" $.Values.ray.autoscaling -}}
{{- end -}}
metadata:
  labels: {{- include "whyserve.selector" (list $ "ray") | nindent 4 }}
spec:
  {{- include "whyserve.pod" (list $ $group.pod $own) | nindent 2 }}
  {{- $sync := ternary "" (include "whyserve.models.sync" $) $head }}
  {{- if or $sync $.Values.ray.encryptHop }}
  initContainers:
    {{- nindent 4 $sync }}
    {{- if $.Values.ray.encryptHop }}
    - name: tls
      image: {{ $.Values.ray.proxy.image | quote }}
      restartPolicy: Always
      command: [nginx, -e, stderr, -c, /etc/whyserve/proxy/nginx.conf]
      startupProbe:
        tcpSocket: {port: 9443}
        periodSeconds: 1
        failureThreshold: 30
      resources: {{ toJson $.Values.ray.proxy.resources }}
      {{- include "whyserve.locked" $ | nindent 6 }}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        - {name: config, mountPath: /etc/whyserve/proxy, readOnly: true}
        - {name: tls, mountPath: /etc/whyserve/tls, readOnly: true}
    {{- end }}
  {{- end }}
  containers:
    - name: ray
      {{- include "whyserve.image" (list $ (empty $group.gpus | ternary "cpu" "cuda")) | nindent 6 }}
      env:
        {{- include "whyserve.rayEnv" $ | nindent 8 }}
        {{- include "whyserve.sharedEnv" $ | nindent 8 }}
      ports:
        - {name: metrics, containerPort: 8080}
        - {name: serve, containerPort: 8000}
        {{- /* KubeRay's service takes the ports named serve-* from this container, so the sidecar's stands here. */}}
        - {name: serve-grpc, containerPort: {{ ternary 9443 9000 $.Values.ray.encryptHop }}}
        {{- if $head }}
        - {name: gcs-server, containerPort: 6379}
        - {name: dashboard, containerPort: 8265}
        {{- end }}
      resources: {{ toJson $resources }}
      {{- include "whyserve.locked" $ | nindent 6 }}
      volumeMounts:
        {{- include "whyserve.store.mounts" $ | nindent 8 }}
        {{- /* Without this file in its home, Ray's head asks cloud metadata addresses which cloud it is on. */}}
        - {name: config, mountPath: /home/whyserve/ray_bootstrap_config.yaml, subPath: ray_bootstrap_config.yaml, readOnly: true}
        {{- if $models }}
        {{- /* Models are added on the head. */}}
        - {name: models, mountPath: /models, readOnly: {{ not (or $head $.Values.jobs.writeModels) }}}
        {{- end }}
  volumes:
    {{- include "whyserve.store.volumes" $ | nindent 4 }}
    - {name: config, configMap: {name: {{ include "whyserve.name" $ }}-ray}}
    {{- if $models }}
    {{- include "whyserve.models.volumes" $ | nindent 4 }}
    {{- end }}
    {{- if $.Values.ray.encryptHop }}
    {{- include "whyserve.internalKeyVolume" $ | nindent 4 }}
    {{- end }}
{{- end -}}
