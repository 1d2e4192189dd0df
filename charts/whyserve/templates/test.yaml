{{- $tls := .Values.gateway.tls }}
{{- $ca := and $tls.enabled $tls.hasCA }}
apiVersion: v1
kind: Pod
metadata:
  {{- include "whyserve.metadata" (list . "-test" "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "whyserve.pod" (list . .Values.gateway.pod (dict "restartPolicy" "Never")) | nindent 2 }}
  containers:
    - name: test
      {{- include "whyserve.image" (list . "gateway") | nindent 6 }}
      command: [sh, -c, {{ .Files.Get "files/check.sh" | quote }}]
      env:
        {{- $variables := dict "ADDRESS" (printf "%s:50051" (include "whyserve.serverName" .)) "MODEL" .Values.test.model "INPUT" .Values.test.input }}
        {{- $_ := set $variables "WHYSERVE_TLS" (ternary "1" "0" $tls.enabled) }}
        {{- if $ca }}{{ $_ := set $variables "WHYSERVE_CA" "/etc/whyserve/gateway/ca.crt" }}{{ end }}
        {{- if .Values.test.clientSecret }}
        {{- $_ := merge $variables (dict "WHYSERVE_CERT" "/etc/whyserve/client/tls.crt" "WHYSERVE_CERT_KEY" "/etc/whyserve/client/tls.key") }}
        {{- end }}
        {{- include "whyserve.variables" $variables | indent 8 }}
        {{- include "whyserve.fromSecret" (list "WHYSERVE_API_KEY" (include "whyserve.keys" .) "test-key") | nindent 8 }}
      {{- include "whyserve.chore" . | nindent 6 }}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- if $ca }}
        - {name: gateway-ca, mountPath: /etc/whyserve/gateway, readOnly: true}
        {{- end }}
        {{- if .Values.test.clientSecret }}
        - {name: client, mountPath: /etc/whyserve/client, readOnly: true}
        {{- end }}
  volumes:
    - {name: tmp, emptyDir: {}}
    {{- if $ca }}
    {{- include "whyserve.caVolume" (list "gateway-ca" (include "whyserve.gatewayTLS" .)) | nindent 4 }}
    {{- end }}
    {{- with .Values.test.clientSecret }}
    - name: client
      secret:
        secretName: {{ quote . }}
        items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
    {{- end }}
