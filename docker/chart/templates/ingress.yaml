{{- if .Values.ingress.enabled }}
{{- $host := (urlParse .Values.publicUrl).hostname }}
{{- /* An upgrade with --reuse-values may bring no size. */}}
{{- $size := dig "maxBodySize" "260m" .Values.ingress | toString }}
{{- if not (regexMatch "^[0-9]+[kKmM]?$" $size) }}
{{- fail "Write ingress.maxBodySize as nginx does, such as 260m." }}
{{- end }}
{{- $defaults := dict "nginx.ingress.kubernetes.io/proxy-body-size" $size }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "trainshed.labels" (list $ "web") | nindent 4 }}
  annotations: {{ toJson (mergeOverwrite $defaults (.Values.ingress.annotations | default dict)) }}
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
