{{- $monitoring := .Values.monitoring }}
{{- $installation := printf "%s/%s" .Release.Namespace .Release.Name }}
{{- if $monitoring.enabled }}
{{- /* A ServiceMonitor would add a label `service`, and push the gateway's own aside. */}}
{{- range $component := list "gateway" "ray" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "whyserve.metadata" (list $ (print "-" $component) $component) | nindent 2 }}
    {{- with $monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "whyserve.selector" (list $ $component) | nindent 6 }}
  podMetricsEndpoints:
    - interval: {{ $monitoring.interval }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: whyserve-{{ $component }}}
        - {action: replace, targetLabel: installation, replacement: {{ quote $installation }}}
      {{- if eq $component "ray" }}
      port: metrics
      authorization:
        credentials: {name: {{ include "whyserve.secrets" $ | quote }}, key: auth_token}
      {{- else }}
      port: http
      authorization:
        credentials: {name: {{ include "whyserve.keys" $ | quote }}, key: monitor-key}
      {{- if $.Values.gateway.tls.enabled }}
      scheme: https
      tlsConfig:
        serverName: {{ include "whyserve.serverName" $ | quote }}
        {{- if $.Values.gateway.tls.hasCA }}
        ca:
          secret: {name: {{ include "whyserve.gatewayTLS" $ | quote }}, key: ca.crt}
        {{- end }}
      {{- end }}
      {{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "whyserve.metadata" (list . "" "") | nindent 2 }}
    {{- with $monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- /* Each release's rules watch that release alone. */}}
  {{- .Files.Get "files/rules.yaml" | replace `{job="whyserve-` (printf `{installation=%q, job="whyserve-` $installation) | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "whyserve.metadata" (list . "-dashboard" "") | nindent 2 }}
    grafana_dashboard: "1"
data:
  whyserve.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
