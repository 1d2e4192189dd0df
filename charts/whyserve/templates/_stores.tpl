{{/* How a pod reaches PostgreSQL and Redis. Each `ca` is the name of a secret, or nothing. */}}

{{- define "whyserve.store.ca" -}}
{{- with .Values.postgresql.external -}}
{{- if .secret }}{{ .caSecret }}{{ else }}{{ include "whyserve.internalTLS" $ }}{{ end -}}
{{- end -}}
{{- end -}}

{{- define "whyserve.store.env" -}}
{{- with .Values.postgresql.external.secret -}}
{{ include "whyserve.fromSecret" (list "WHYSERVE_STORE" . "url") }}
{{- else -}}
- {name: WHYSERVE_STORE, value: "postgresql://whyserve@{{ include "whyserve.host" (list . "-postgresql") }}:5432/whyserve"}
{{ include "whyserve.fromSecret" (list "PGPASSWORD" (include "whyserve.secrets" .) "postgresql-password") }}
{{- end }}
{{- if include "whyserve.store.ca" . }}
- {name: PGSSLMODE, value: verify-full}
- {name: PGSSLROOTCERT, value: /etc/whyserve/postgresql/ca.crt}
{{- end }}
{{- end -}}

{{/* With the folders that a read-only container may write to. */}}
{{- define "whyserve.store.mounts" -}}
- {name: tmp, mountPath: /tmp}
- {name: home, mountPath: /home/whyserve}
{{- if include "whyserve.store.ca" . }}
- {name: postgresql-ca, mountPath: /etc/whyserve/postgresql, readOnly: true}
{{- end }}
{{- end -}}

{{- define "whyserve.store.volumes" -}}
- {name: tmp, emptyDir: {}}
- {name: home, emptyDir: {}}
{{- with include "whyserve.store.ca" . }}
{{ include "whyserve.caVolume" (list "postgresql-ca" .) }}
{{- end }}
{{- end -}}

{{- define "whyserve.redis.bundled" -}}
{{- if and .Values.redis.bundled (not .Values.redis.external.secret) }}true{{ end -}}
{{- end -}}

{{- define "whyserve.redis.ca" -}}
{{- if .Values.redis.external.secret }}{{ .Values.redis.external.caSecret }}
{{- else if and .Values.redis.bundled .Values.redis.tls }}{{ include "whyserve.internalTLS" . }}
{{- end -}}
{{- end -}}

{{- define "whyserve.redis.env" -}}
{{- if .Values.redis.external.secret -}}
{{ include "whyserve.fromSecret" (list "WHYSERVE_REDIS" .Values.redis.external.secret "url") }}
{{- else if .Values.redis.bundled -}}
{{- $place := printf ":$(REDIS_PASSWORD)@%s:6379" (include "whyserve.host" (list . "-redis")) -}}
{{ include "whyserve.fromSecret" (list "REDIS_PASSWORD" (include "whyserve.secrets" .) "redis-password") }}
- name: WHYSERVE_REDIS
  value: {{ printf (ternary "rediss://%s?ssl_ca_certs=/etc/whyserve/redis/ca.crt" "redis://%s" .Values.redis.tls) $place | quote }}
{{- end }}
{{- end -}}
