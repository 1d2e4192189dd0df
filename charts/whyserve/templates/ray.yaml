{{- range $name, $_ := .Values.env }}
{{- if or (eq $name "HOME") (hasPrefix "RAY_USAGE_STATS" $name) (hasPrefix "RAY_AUTH" $name) }}
{{- fail (printf "env.%s: the chart sets it, to keep Ray closed and from calling outside" $name) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "whyserve.metadata" (list . "-ray" "ray") | nindent 2 }}
data:
  ray_bootstrap_config.yaml: "{}\n"
  nginx.conf: {{ .Files.Get "files/nginx.conf" | quote }}
---
apiVersion: ray.io/v1
kind: RayService
metadata:
  {{- include "whyserve.metadata" (list . "" "ray") | nindent 2 }}
spec:
  serveConfigV2: |
    {{- include "whyserve.serveConfig" . | nindent 4 }}
  rayClusterConfig:
    {{- with .Values.ray.cluster }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
    rayVersion: {{ quote .Values.ray.version }}
    authOptions:
      mode: token
      secretName: {{ include "whyserve.secrets" . | quote }}
    enableInTreeAutoscaling: {{ .Values.ray.autoscaling }}
    {{- if .Values.ray.autoscaling }}
    autoscalerOptions:
      version: v2
      idleTimeoutSeconds: {{ int .Values.ray.idleSeconds }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      {{- include "whyserve.locked" . | nindent 6 }}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
    {{- end }}
    headGroupSpec:
      {{- /* So that no replica or job runs on it. */}}
      rayStartParams: {num-cpus: "0"}
      template: {{- include "whyserve.rayPod" (list . .Values.ray.head true) | nindent 8 }}
    workerGroupSpecs:
      {{- range $name, $group := .Values.ray.workers }}
      {{- include "whyserve.requireOrder" (list (print "ray.workers." $name) $group) }}
      {{- if $group.maxReplicas }}
      - groupName: {{ quote $name }}
        replicas: {{ $group.minReplicas }}
        minReplicas: {{ $group.minReplicas }}
        maxReplicas: {{ $group.maxReplicas }}
        rayStartParams: {}
        template: {{- include "whyserve.rayPod" (list $ $group false) | nindent 10 }}
      {{- end }}
      {{- end }}
