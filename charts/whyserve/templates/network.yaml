{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- $peers := dict }}
{{- range list "" "gateway" "ray" "migrate" "test" }}
{{- $_ := set $peers . (dict "podSelector" (dict "matchLabels" (include "whyserve.selector" (list $ .) | fromYaml))) }}
{{- end }}
{{- /* For each component, who may come in and on which ports. No ports means all; no peers means nobody. */}}
{{- $allowed := dict
  "gateway" (list
    (list (append $policy.clients $peers.test) 50051 8080)
    (list $policy.monitors 8080))
  "ray" (list
    (list (list $peers.ray))
    (list (list $peers.gateway) (ternary 9443 9000 .Values.ray.encryptHop))
    (list $policy.operator 8265 8000)
    (list $policy.monitors 8080))
  "redis" (list (list (list $peers.gateway) 6379))
  "postgresql" (list (list (list $peers.gateway $peers.ray $peers.migrate) 5432)) }}
{{- range $component, $rules := $allowed }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "whyserve.metadata" (list $ (print "-" $component) $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "whyserve.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- if and (eq $component "gateway") (not $policy.clients) }}
    - ports: [{port: 50051}, {port: 8080}]
    {{- end }}
    {{- range $rules }}
    {{- if first . }}
    - from: {{ toJson (first .) }}
      {{- with rest . }}
      ports:
        {{- range . }}
        - {port: {{ . }}}
        {{- end }}
      {{- end }}
    {{- end }}
    {{- end }}
{{- end }}
{{- if $policy.restrictEgress }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "whyserve.metadata" (list . "-egress" "") | nindent 2 }}
spec:
  {{- get $peers "" | toYaml | nindent 2 }}
  policyTypes: [Egress]
  egress:
    - to: [{{ get $peers "" | toJson }}]
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- range $policy.egress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
