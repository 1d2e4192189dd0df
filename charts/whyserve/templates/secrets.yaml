{{- if not .Values.secrets.existingSecret }}
{{- $wanted := list "backend-secret" "auth_token" "redis-password" "postgresql-password" }}
{{- include "whyserve.secret" (list . "-secrets" (include "whyserve.random" (list . "-secrets" $wanted) | fromJson)) }}
{{- end }}

{{- if not .Values.auth.existingSecret }}
{{- $fields := include "whyserve.random" (list . "-keys" (list "admin-key" "monitor-key" "test-key")) | fromJson }}
{{- $keys := list }}
{{- range list (list "admin" "admin" "admin-key") (list "monitor" "monitor" "monitor-key") (list "helm-test" "explain" "test-key") }}
{{- $keys = append $keys (dict "name" (first .) "roles" (list (index . 1)) "secrets" (list (dict "sha256" (get $fields (last .) | sha256sum)))) }}
{{- end }}
{{- range $key := .Values.auth.keys }}
{{- range $keys }}
{{- if eq .name $key.name }}{{ fail (printf "auth.keys: there is already a key named %s" .name) }}{{ end }}
{{- end }}
{{- $keys = append $keys $key }}
{{- end }}
{{- include "whyserve.secret" (list . "-keys" (set $fields "keys.yaml" (toYaml (dict "keys" $keys)))) }}
{{- else if .Values.auth.keys }}
{{- fail "auth.keys: with auth.existingSecret, the keys belong in that secret's keys.yaml" }}
{{- end }}

{{- with .Values.gateway.tls }}
{{- if and .enabled (not .existingSecret) }}
{{- $own := list (include "whyserve.name" $) (printf "%s.%s" (include "whyserve.name" $) $.Release.Namespace) (include "whyserve.host" (list $ "")) }}
{{- $names := concat $own (list (printf "%s.cluster.local" (last $own)) .serverName $.Values.ingress.host $.Values.httpIngress.host) $.Values.grpcRoute.hostnames .extraNames }}
{{- include "whyserve.secret" (list $ "-tls" (include "whyserve.certificate" (list $ "-tls" $names) | fromJson)) }}
{{- end }}
{{- if and .clientCASecret (not .enabled) }}
{{- fail "gateway.tls.clientCASecret: mutual TLS needs gateway.tls.enabled" }}
{{- end }}
{{- end }}

{{- if not .Values.secrets.existingInternalTLS }}
{{- $names := list }}
{{- range list "-serve-svc" "-redis" "-postgresql" }}
{{- $names = append $names (include "whyserve.host" (list $ .)) }}
{{- end }}
{{- include "whyserve.secret" (list . "-internal-tls" (include "whyserve.certificate" (list . "-internal-tls" $names) | fromJson)) }}
{{- end }}
