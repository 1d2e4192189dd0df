{{- if include "whyserve.redis.bundled" . }}
{{- $redis := .Values.redis }}
{{- $selector := include "whyserve.selector" (list . "redis") }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "whyserve.metadata" (list . "-redis" "redis") | nindent 2 }}
spec:
  replicas: 1
  {{- /* Two at once would each hold a part of the cache, and a purge would miss the other. */}}
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $selector | nindent 8 }}
    spec:
      {{- include "whyserve.pod" (list . $redis.pod dict) | nindent 6 }}
      containers:
        - name: redis
          image: {{ quote $redis.image }}
          command: [redis-server]
          args:
            {{- $listen := ternary "--port 0 --tls-port 6379 --tls-auth-clients no --tls-cert-file /etc/whyserve/tls/tls.crt --tls-key-file /etc/whyserve/tls/tls.key" "--port 6379" $redis.tls }}
            {{- $rest := printf "--bind 0.0.0.0 --requirepass $(REDIS_PASSWORD) --maxmemory %s --maxmemory-policy allkeys-lru --save" $redis.maxMemory }}
            {{- append (splitList " " (print $listen " " $rest)) "" | toYaml | nindent 12 }}
          env:
            {{- include "whyserve.fromSecret" (list "REDIS_PASSWORD" (include "whyserve.secrets" .) "redis-password") | nindent 12 }}
          ports: [{name: redis, containerPort: 6379}]
          readinessProbe:
            tcpSocket: {port: redis}
          resources: {{ toJson $redis.resources }}
          {{- include "whyserve.locked" . | nindent 10 }}
          {{- if $redis.tls }}
          volumeMounts: [{name: tls, mountPath: /etc/whyserve/tls, readOnly: true}]
      volumes: {{- include "whyserve.internalKeyVolume" . | nindent 8 }}
          {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "whyserve.metadata" (list . "-redis" "redis") | nindent 2 }}
spec:
  selector: {{- $selector | nindent 4 }}
  ports: [{name: redis, port: 6379, targetPort: redis}]
{{- end }}
