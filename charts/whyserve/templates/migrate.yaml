{{- /* After an install, since the bundled server is part of it; before an upgrade, so that a failure stops it. */}}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "whyserve.metadata" (list . "-migrate" "migrate") | nindent 2 }}
  annotations:
    helm.sh/hook: post-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 8
  template:
    metadata:
      labels: {{- include "whyserve.selector" (list . "migrate") | nindent 8 }}
    spec:
      {{- include "whyserve.pod" (list . .Values.gateway.pod (dict "restartPolicy" "Never")) | nindent 6 }}
      containers:
        - name: migrate
          {{- include "whyserve.image" (list . "gateway") | nindent 10 }}
          command: [whyserve, store, migrate]
          env: {{- include "whyserve.store.env" . | nindent 12 }}
          {{- include "whyserve.chore" . | nindent 10 }}
          volumeMounts: {{- include "whyserve.store.mounts" . | nindent 12 }}
      volumes: {{- include "whyserve.store.volumes" . | nindent 8 }}
