{{- if .Values.redis.enabled }}
{{- $labels := include "trainshed.labels" (list $ "redis") }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-redis
  labels: {{- $labels | nindent 4 }}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      {{- include "trainshed.pod" (list $ 10001) | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: redis
          image: {{ quote .Values.redis.image }}
          {{- include "trainshed.confined" . | nindent 10 }}
          resources: {{ toJson .Values.redis.resources }}
          env: {{- include "trainshed.password" (list $ "REDIS_PASSWORD") | nindent 12 }}
          # It saves nothing: what it loses, housekeeping sends again. Jobs may share its network, hence the password.
          command: [redis-server, --save, "", --dir, /, --requirepass, $(REDIS_PASSWORD)]
          readinessProbe: {tcpSocket: {port: 6379}, periodSeconds: 3}
---
{{ include "trainshed.service" (list $ "redis" 6379) }}
{{- end }}
