{{/* The names of the four secrets. */}}
{{- define "whyserve.secrets" -}}
{{- .Values.secrets.existingSecret | default (printf "%s-secrets" (include "whyserve.name" .)) -}}
{{- end -}}

{{- define "whyserve.keys" -}}
{{- .Values.auth.existingSecret | default (printf "%s-keys" (include "whyserve.name" .)) -}}
{{- end -}}

{{- define "whyserve.gatewayTLS" -}}
{{- .Values.gateway.tls.existingSecret | default (printf "%s-tls" (include "whyserve.name" .)) -}}
{{- end -}}

{{- define "whyserve.internalTLS" -}}
{{- .Values.secrets.existingInternalTLS | default (printf "%s-internal-tls" (include "whyserve.name" .)) -}}
{{- end -}}

{{/* What a secret holds in the cluster now, decoded. Takes (list $ NAME-SUFFIX). */}}
{{- define "whyserve.live" -}}
{{- $ := first . -}}
{{- $found := dict -}}
{{- range $key, $value := (lookup "v1" "Secret" $.Release.Namespace (print (include "whyserve.name" $) (last .))).data -}}
{{- $_ := set $found $key (b64dec $value) -}}
{{- end -}}
{{- toJson $found -}}
{{- end -}}

{{/* Random values for the fields that a secret lacks. Takes (list $ NAME-SUFFIX FIELDS). */}}
{{- define "whyserve.random" -}}
{{- $live := include "whyserve.live" (initial .) | fromJson -}}
{{- $fields := dict -}}
{{- range last . -}}
{{- $_ := set $fields . (get $live . | default (randAlphaNum 48)) -}}
{{- end -}}
{{- toJson $fields -}}
{{- end -}}

{{/* A certificate that stays until its names change, from an authority that stays. Takes (list $ NAME-SUFFIX NAMES). */}}
{{- define "whyserve.certificate" -}}
{{- $fields := include "whyserve.live" (initial .) | fromJson -}}
{{- $names := append (last .) "localhost" | compact | uniq -}}
{{- if not (hasKey $fields "ca.key") -}}
{{- $made := genCAWithKey (printf "%s%s authority" (include "whyserve.name" (first .)) (index . 1)) 3650 (genPrivateKey "ecdsa") -}}
{{- $fields = dict "ca.crt" $made.Cert "ca.key" $made.Key -}}
{{- end -}}
{{- if ne (get $fields "names") (join " " $names) -}}
{{- $authority := buildCustomCert (get $fields "ca.crt" | b64enc) (get $fields "ca.key" | b64enc) -}}
{{- $made := genSignedCertWithKey "whyserve" (list "127.0.0.1") $names 3650 $authority (genPrivateKey "ecdsa") -}}
{{- $fields = merge (dict "tls.crt" $made.Cert "tls.key" $made.Key "names" (join " " $names)) $fields -}}
{{- end -}}
{{- toJson $fields -}}
{{- end -}}

{{/* It outlives the release, as the database that it opens does. Takes (list $ NAME-SUFFIX FIELDS). */}}
{{- define "whyserve.secret" }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "whyserve.metadata" (list (first .) (index . 1) "") | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
type: {{ hasKey (last .) "tls.key" | ternary "kubernetes.io/tls" "Opaque" }}
data:
  {{- range $key, $value := last . }}
  {{ $key }}: {{ b64enc $value }}
  {{- end }}
{{- end -}}

{{/* For the servers behind the gateway. PostgreSQL refuses a key that others may read. */}}
{{- define "whyserve.internalKeyVolume" -}}
- name: tls
  secret:
    secretName: {{ include "whyserve.internalTLS" . | quote }}
    defaultMode: 0440
    items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
{{- end -}}
