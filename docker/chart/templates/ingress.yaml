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
  {{- $secrets := dict $host .Values.ingress.tlsSecret }}
  {{- $hosts := list $host }}
  {{- with .Values.portsDomain }}
  {{- $wildcard := print "*." (regexReplaceAll `^(https?://)?(\*?\.)?|(:[0-9]+)?/?$` (lower (trim .)) "") }}
  {{- $hosts = append $hosts $wildcard }}
  {{- $_ := set $secrets $wildcard ($.Values.ingress.portsTlsSecret | default $.Values.ingress.tlsSecret) }}
  {{- end }}
  tls:
    {{- range $hosts }}
    - {hosts: [{{ quote . }}], secretName: {{ get $secrets . | quote }}}
    {{- end }}
  rules:
    {{- range $hosts }}
    - host: {{ quote . }}
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: {{ $.Release.Name }}-web, port: {name: web}}}}
    {{- end }}
{{- end }}
