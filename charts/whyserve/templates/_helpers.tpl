{{- define "whyserve.name" -}}
{{- $name := ternary .Release.Name (printf "%s-whyserve" .Release.Name) (contains "whyserve" .Release.Name) -}}
{{- if or (gt (len $name) 40) (not (regexMatch "^[a-z][-a-z0-9]*$" $name)) -}}
{{- fail (printf "release name: %s must start with a letter, and have no dot and at most 40 characters" $name) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{/* The host name of one of the release's services. Takes (list $ SUFFIX). */}}
{{- define "whyserve.host" -}}
{{- include "whyserve.name" (first .) }}{{ last . }}.{{ (first .).Release.Namespace }}.svc
{{- end -}}

{{/* Without app.kubernetes.io/name, by which KubeRay finds its pods. Takes (list $ COMPONENT). */}}
{{- define "whyserve.selector" -}}
app.kubernetes.io/part-of: whyserve
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end -}}

{{/* Takes (list $ NAME-SUFFIX COMPONENT). It ends in the labels, so that more may follow. */}}
{{- define "whyserve.metadata" -}}
{{- $ := first . -}}
name: {{ include "whyserve.name" $ }}{{ index . 1 }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "whyserve.selector" (list $ (last .)) | nindent 2 }}
  app.kubernetes.io/managed-by: {{ $.Release.Service }}
  helm.sh/chart: {{ $.Chart.Name }}-{{ $.Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* Takes (list $ TARGET). */}}
{{- define "whyserve.image" -}}
{{- $ := first . -}}
image: {{ printf "%s:%s-%s" $.Values.image.repository ($.Values.image.version | default $.Chart.AppVersion) (last .) | quote }}
imagePullPolicy: {{ $.Values.image.pullPolicy }}
{{- end -}}

{{/* What every pod's spec has. Takes (list $ THE-USER'S-FIELDS OWN-FIELDS); the user's win. */}}
{{- define "whyserve.pod" -}}
{{- $ := first . -}}
{{- $security := dict "runAsNonRoot" true "runAsUser" 10001 "runAsGroup" 10001 "fsGroup" 10001 "fsGroupChangePolicy" "OnRootMismatch" "seccompProfile" (dict "type" "RuntimeDefault") -}}
{{- $spec := dict "serviceAccountName" (include "whyserve.name" $) "automountServiceAccountToken" false "enableServiceLinks" false "securityContext" $security -}}
{{- range $.Values.image.pullSecrets -}}
{{- $_ := set $spec "imagePullSecrets" (append ($spec.imagePullSecrets | default list) (dict "name" .)) -}}
{{- end -}}
{{- mergeOverwrite $spec (last .) (deepCopy (index . 1 | default dict)) | toYaml -}}
{{- end -}}

{{- define "whyserve.locked" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{/* A map as variables. Kubernetes would expand $(NAME) in them, and halve $$. */}}
{{- define "whyserve.variables" -}}
{{- range $name, $value := . }}
- {name: {{ $name | quote }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | replace "$" "$$" | quote }}}
{{- end }}
{{- end -}}

{{/* Takes (list VARIABLE SECRET KEY). */}}
{{- define "whyserve.fromSecret" -}}
- name: {{ first . }}
  valueFrom:
    secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ last . }}}
{{- end -}}

{{/* A volume with only a secret's ca.crt. Takes (list VOLUME SECRET). */}}
{{- define "whyserve.caVolume" -}}
- name: {{ first . }}
  secret:
    secretName: {{ last . | quote }}
    items: [{key: ca.crt, path: ca.crt}]
{{- end -}}

{{/* What the gateway and the replicas both need. */}}
{{- define "whyserve.sharedEnv" -}}
{{ include "whyserve.fromSecret" (list "WHYSERVE_BACKEND_SECRET" (include "whyserve.secrets" .) "backend-secret") }}
{{ include "whyserve.store.env" . }}
- {name: WHYSERVE_LOG_FORMAT, value: {{ .Values.logFormat }}}
{{- with .Values.otlpEndpoint }}
{{- include "whyserve.variables" (dict "OTEL_EXPORTER_OTLP_ENDPOINT" .) }}
{{- end }}
{{- include "whyserve.variables" .Values.env }}
{{- range $name, $from := .Values.secretEnv }}
{{ include "whyserve.fromSecret" (list $name $from.secret $from.key) }}
{{- end }}
{{- end -}}

{{- define "whyserve.serverName" -}}
{{- .Values.gateway.tls.serverName | default (include "whyserve.host" (list . "")) -}}
{{- end -}}

{{/* Takes (list PATH SETTINGS). */}}
{{- define "whyserve.requireOrder" -}}
{{- with last . -}}
{{- if gt (int .minReplicas) (int .maxReplicas) -}}
{{- fail (printf "%s: minReplicas %v is above maxReplicas %v" (first $) .minReplicas .maxReplicas) -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* For a container that runs one short command. */}}
{{- define "whyserve.chore" -}}
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}
{{ include "whyserve.locked" . }}
{{- end -}}
