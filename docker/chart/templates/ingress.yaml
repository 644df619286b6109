{{- if .Values.ingress.enabled }}
{{- $host := (urlParse .Values.publicUrl).hostname }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "trainshed.labels" (list $ "web") | nindent 4 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls: [{hosts: [{{ quote $host }}], secretName: {{ quote .Values.ingress.tlsSecret }}}]
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: {{ .Release.Name }}-web, port: {name: web}}}}
{{- end }}
