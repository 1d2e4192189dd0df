{{- define "whyserve.models.volumes" -}}
{{- if .Values.models.objectStore.source -}}
- {name: models, emptyDir: {}}
- {name: stage, emptyDir: {}}
{{- else -}}
- name: models
  {{- .Values.models.volume | default (dict "persistentVolumeClaim" (dict "claimName" (printf "%s-models" (include "whyserve.name" .)))) | toYaml | nindent 2 }}
{{- end }}
{{- end -}}

{{/* A sidecar. The pod's other containers start once it has the first copy. */}}
{{- define "whyserve.models.sync" -}}
{{- with .Values.models.objectStore -}}
{{- if .source -}}
- name: models
  image: {{ .image | quote }}
  restartPolicy: Always
  command: [sh, -c, {{ $.Files.Get "files/sync-models.sh" | quote }}]
  env:
    {{- $own := dict "SOURCE" .source "MODELS" "/models" "STAGE" "/stage" "INTERVAL" .intervalSeconds "RCLONE_CONFIG" "/dev/null" }}
    {{- include "whyserve.variables" (merge $own .env) | indent 4 }}
  {{- with .secret }}
  envFrom: [{secretRef: {name: {{ quote . }}}}]
  {{- end }}
  startupProbe:
    exec: {command: [test, -e, /stage/ready]}
    periodSeconds: 2
    failureThreshold: 900
  resources: {{ toJson .resources }}
  {{- include "whyserve.locked" . | nindent 2 }}
  volumeMounts:
    - {name: models, mountPath: /models}
    - {name: stage, mountPath: /stage}
{{- end -}}
{{- end -}}
{{- end -}}
