{{- if not (or .Values.models.objectStore.source .Values.models.volume) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "whyserve.metadata" (list . "-models" "") | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  {{- with .Values.models.claim }}
  accessModes: [{{ .accessMode }}]
  {{- with .storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote .size }}}
  {{- end }}
{{- end }}
