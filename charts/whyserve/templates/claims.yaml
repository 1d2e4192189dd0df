{{- $claims := dict }}
{{- if not (or .Values.models.objectStore.source .Values.models.volume) }}
{{- $_ := set $claims "-models" .Values.models.claim }}
{{- end }}
{{- if not .Values.audit.spoolVolume }}
{{- $_ := set $claims "-spool" .Values.audit.spoolClaim }}
{{- end }}
{{- range $suffix, $claim := $claims }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "whyserve.metadata" (list $ $suffix "") | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [{{ .accessMode }}]
  {{- with .storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote .size }}}
{{- end }}
