{{- /* A controller is told the backend's protocol for a whole Ingress, so each port has its own. */}}
{{- range $port, $key := dict "grpc" "ingress" "http" "httpIngress" }}
{{- with get $.Values $key }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "whyserve.metadata" (list $ (ternary "" "-http" (eq $port "grpc")) "gateway") | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ required (print $key ".host: an Ingress needs the name that callers use") .host | quote }}]
      {{- with .tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "whyserve.name" $ }}, port: {name: {{ $port }}}}
{{- end }}
{{- end }}
{{- end }}
{{- with .Values.grpcRoute }}
{{- if .enabled }}
{{- if not .parentRefs }}{{ fail "grpcRoute.parentRefs: a GRPCRoute needs the Gateway that it attaches to" }}{{ end }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GRPCRoute
metadata:
  {{- include "whyserve.metadata" (list $ "" "gateway") | nindent 2 }}
spec:
  parentRefs: {{ toJson .parentRefs }}
  hostnames: {{ toJson .hostnames }}
  rules:
    - backendRefs: [{name: {{ include "whyserve.name" $ }}, port: 50051}]
{{- end }}
{{- end }}
