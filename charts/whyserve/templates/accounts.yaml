apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "whyserve.metadata" (list . "" "") | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
---
{{- /* KubeRay lets this one change the cluster's size, so no other pod shares it. */}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "whyserve.metadata" (list . "-head" "ray") | nindent 2 }}
