{{- if not .Values.postgresql.external.secret }}
{{- $postgresql := .Values.postgresql }}
{{- $name := printf "%s-postgresql" (include "whyserve.name" .) }}
{{- $selector := include "whyserve.selector" (list . "postgresql") }}
{{- $metadata := include "whyserve.metadata" (list . "-postgresql" "postgresql") }}
apiVersion: v1
kind: ConfigMap
metadata: {{- $metadata | nindent 2 }}
data:
  pg_hba.conf: |
    local all all trust
    hostssl all all all scram-sha-256
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- $metadata | nindent 2 }}
spec:
  serviceName: {{ $name }}
  replicas: 1
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $selector | nindent 8 }}
    spec:
      {{- /* The image's own user. */}}
      {{- $user := dict "securityContext" (dict "runAsUser" 999 "runAsGroup" 999 "fsGroup" 999) }}
      {{- include "whyserve.pod" (list . $postgresql.pod $user) | nindent 6 }}
      containers:
        - name: postgresql
          image: {{ quote $postgresql.image }}
          args:
            - postgres
            - --hba_file=/etc/whyserve/access/pg_hba.conf
            - --ssl=on
            - --ssl_cert_file=/etc/whyserve/tls/tls.crt
            - --ssl_key_file=/etc/whyserve/tls/tls.key
            - --max_connections=300
          env:
            - {name: POSTGRES_USER, value: whyserve}
            - {name: PGDATA, value: /var/lib/postgresql/data/whyserve}
            {{- include "whyserve.fromSecret" (list "POSTGRES_PASSWORD" (include "whyserve.secrets" .) "postgresql-password") | nindent 12 }}
          ports: [{name: postgresql, containerPort: 5432}]
          readinessProbe:
            exec: {command: [pg_isready, --host=127.0.0.1, --username=whyserve]}
            periodSeconds: 5
            timeoutSeconds: 3
          resources: {{ toJson $postgresql.resources }}
          {{- include "whyserve.locked" . | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: sockets, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
            - {name: access, mountPath: /etc/whyserve/access, readOnly: true}
            - {name: tls, mountPath: /etc/whyserve/tls, readOnly: true}
      volumes:
        - {name: sockets, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: access, configMap: {name: {{ $name }}}}
        {{- include "whyserve.internalKeyVolume" . | nindent 8 }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $postgresql.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $postgresql.size }}}
---
apiVersion: v1
kind: Service
metadata: {{- $metadata | nindent 2 }}
spec:
  selector: {{- $selector | nindent 4 }}
  ports: [{name: postgresql, port: 5432, targetPort: postgresql}]
{{- end }}
