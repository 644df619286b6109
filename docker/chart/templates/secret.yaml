{{- if not .Values.existingSecret }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace .Release.Name).data | default dict }}
{{- $new := dict "TRAINSHED_ENCRYPTION_KEYS" (randBytes 32) "TRAINSHED_SECRET_KEY" (randAlphaNum 64) }}
{{- range list "TRAINSHED_ADMIN_PASSWORD" "TRAINSHED_METRICS_TOKEN" "POSTGRES_PASSWORD" "REDIS_PASSWORD" }}
{{- $_ := set $new . (randAlphaNum 24) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
  # It outlives an uninstall, as the volumes do: they are of no use without it.
  annotations: {helm.sh/resource-policy: keep}
data:
  {{- range $name, $value := $new }}
  {{ $name }}: {{ get $kept $name | default (b64enc $value) | quote }}
  {{- end }}
{{- end }}
