{{- range $part := list "web" "worker" "watcher" }}
{{- $settings := get $.Values $part }}
{{- $labels := include "trainshed.labels" (list $ $part) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-{{ $part }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ $settings.replicas }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      {{- include "trainshed.consolePod" $ | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $labels | nindent 14 }}
      initContainers:
        - name: setup
          command: [trainshed, serve, setup, --wait=300]
          resources: {{ toJson $settings.resources }}
          {{- include "trainshed.container" $ | nindent 10 }}
      containers:
        - name: {{ $part }}
          resources: {{ toJson $settings.resources }}
          {{- include "trainshed.container" $ | nindent 10 }}
          {{- if eq $part "web" }}
          command: [trainshed, serve, web, --host=0.0.0.0]
          ports: [{name: web, containerPort: 8000}]
          startupProbe: {tcpSocket: {port: web}, periodSeconds: 2, failureThreshold: 300}
          readinessProbe:
            httpGet: {path: /readyz, port: web, httpHeaders: [{name: Host, value: localhost}]}
            periodSeconds: 5
            timeoutSeconds: 5
          # A file, so that a database that is down restarts no web server.
          livenessProbe:
            httpGet:
              path: /static/img/logo.svg
              port: web
              httpHeaders: [{name: Host, value: localhost}, {name: X-Forwarded-Proto, value: https}]
            timeoutSeconds: 10
            failureThreshold: 12
          {{- else }}
          command: [trainshed, serve, {{ $part }}]
          {{- end }}
---
{{- end }}
{{ include "trainshed.service" (list $ "web" 8000) }}
---
{{ include "trainshed.claim" (list $ "data" .Values.data) }}
