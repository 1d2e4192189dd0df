{{- $gateway := .Values.gateway }}
{{- $selector := include "whyserve.selector" (list . "gateway") }}
{{- $scheme := ternary "HTTPS" "HTTP" $gateway.tls.enabled }}
{{- $redisCA := include "whyserve.redis.ca" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "whyserve.metadata" (list . "-gateway" "gateway") | nindent 2 }}
spec:
  {{- if not $gateway.autoscaling.enabled }}
  replicas: {{ $gateway.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $selector | nindent 8 }}
    spec:
      {{- $spread := dict "maxSkew" 1 "topologyKey" "kubernetes.io/hostname" "whenUnsatisfiable" "ScheduleAnyway" "labelSelector" (dict "matchLabels" (fromYaml $selector)) }}
      {{- $own := dict "terminationGracePeriodSeconds" (add $gateway.drainSeconds $gateway.graceSeconds 15) "topologySpreadConstraints" (list $spread) }}
      {{- include "whyserve.pod" (list . $gateway.pod $own) | nindent 6 }}
      {{- with include "whyserve.models.sync" . }}
      initContainers: {{- nindent 8 . }}
      {{- end }}
      containers:
        - name: gateway
          {{- include "whyserve.image" (list . "gateway") | nindent 10 }}
          command: [whyserve, gateway]
          args:
            - --repo=/models
            - --grpc=0.0.0.0:50051
            - --http=0.0.0.0:8080
            - --backend={{ include "whyserve.host" (list . "-serve-svc") }}:{{ ternary 9443 9000 .Values.ray.encryptHop }}
            {{- if .Values.ray.encryptHop }}
            - --backend-ca=/etc/whyserve/backend/ca.crt
            {{- end }}
            - --keys=/etc/whyserve/keys/keys.yaml
            {{- if $gateway.tls.enabled }}
            - --tls-cert=/etc/whyserve/tls/tls.crt
            - --tls-key=/etc/whyserve/tls/tls.key
            {{- end }}
            {{- if $gateway.tls.clientCASecret }}
            - --client-ca=/etc/whyserve/clients/ca.crt
            {{- end }}
            {{- /* YAML reads a bare `off` as false. */}}
            - --audit={{ .Values.audit.mode | default "off" }}
            - --spool=/spool
            - --spool-megabytes={{ int .Values.audit.spoolMegabytes }}
            {{- with .Values.audit.retentionDays }}
            - --retention={{ . }}
            {{- end }}
            - --drain-seconds={{ $gateway.drainSeconds }}
            - --grace-seconds={{ $gateway.graceSeconds }}
            {{- range $gateway.args }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- include "whyserve.sharedEnv" . | nindent 12 }}
            {{- include "whyserve.redis.env" . | nindent 12 }}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 3
          resources: {{ toJson $gateway.resources }}
          {{- include "whyserve.locked" . | nindent 10 }}
          volumeMounts:
            {{- include "whyserve.store.mounts" . | nindent 12 }}
            - {name: models, mountPath: /models, readOnly: true}
            - {name: spool, mountPath: /spool}
            - {name: keys, mountPath: /etc/whyserve/keys, readOnly: true}
            {{- if $gateway.tls.enabled }}
            - {name: tls, mountPath: /etc/whyserve/tls, readOnly: true}
            {{- end }}
            {{- if $gateway.tls.clientCASecret }}
            - {name: clients-ca, mountPath: /etc/whyserve/clients, readOnly: true}
            {{- end }}
            {{- if .Values.ray.encryptHop }}
            - {name: backend-ca, mountPath: /etc/whyserve/backend, readOnly: true}
            {{- end }}
            {{- if $redisCA }}
            - {name: redis-ca, mountPath: /etc/whyserve/redis, readOnly: true}
            {{- end }}
      volumes:
        {{- include "whyserve.store.volumes" . | nindent 8 }}
        {{- include "whyserve.models.volumes" . | nindent 8 }}
        - name: spool
          {{- .Values.audit.spoolVolume | default (dict "persistentVolumeClaim" (dict "claimName" (printf "%s-spool" (include "whyserve.name" .)))) | toYaml | nindent 10 }}
        - name: keys
          secret:
            secretName: {{ include "whyserve.keys" . | quote }}
            items: [{key: keys.yaml, path: keys.yaml}]
        {{- if $gateway.tls.enabled }}
        - name: tls
          secret:
            secretName: {{ include "whyserve.gatewayTLS" . | quote }}
            items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
        {{- end }}
        {{- with $gateway.tls.clientCASecret }}
        {{- include "whyserve.caVolume" (list "clients-ca" .) | nindent 8 }}
        {{- end }}
        {{- if .Values.ray.encryptHop }}
        {{- include "whyserve.caVolume" (list "backend-ca" (include "whyserve.internalTLS" .)) | nindent 8 }}
        {{- end }}
        {{- with $redisCA }}
        {{- include "whyserve.caVolume" (list "redis-ca" .) | nindent 8 }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "whyserve.metadata" (list . "" "gateway") | nindent 2 }}
  annotations: {{ toJson $gateway.service.annotations }}
spec:
  type: {{ $gateway.service.type }}
  selector: {{- $selector | nindent 4 }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: {{ ternary "https" "kubernetes.io/h2c" $gateway.tls.enabled }}}
    - {name: http, port: 8080, targetPort: http, appProtocol: {{ lower $scheme }}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "whyserve.metadata" (list . "-gateway" "gateway") | nindent 2 }}
spec:
  maxUnavailable: {{ $gateway.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $selector | nindent 6 }}
{{- with $gateway.autoscaling }}
{{- if .enabled }}
{{- include "whyserve.requireOrder" (list "gateway.autoscaling" .) }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "whyserve.metadata" (list $ "-gateway" "gateway") | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "whyserve.name" $ }}-gateway}
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .targetCPUPercent }}}
{{- end }}
{{- end }}
