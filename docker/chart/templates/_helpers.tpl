{{- define "trainshed.secret" -}}
{{ .Values.existingSecret | default .Release.Name }}
{{- end }}

{{/* Takes (list $ PART). */}}
{{- define "trainshed.labels" -}}
app.kubernetes.io/name: trainshed
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* What every pod has. Takes (list $ USER_ID). */}}
{{- define "trainshed.pod" -}}
{{- $values := (first .).Values -}}
enableServiceLinks: false
imagePullSecrets: {{ toJson $values.imagePullSecrets }}
nodeSelector: {{ toJson $values.nodeSelector }}
tolerations: {{ toJson $values.tolerations }}
securityContext:
  runAsNonRoot: true
  runAsUser: {{ last . }}
  runAsGroup: {{ last . }}
  fsGroup: {{ last . }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* What every pod of the console has. */}}
{{- define "trainshed.consolePod" -}}
{{ include "trainshed.pod" (list . 10001) }}
serviceAccountName: {{ .Values.serviceAccountName | default "default" | quote }}
automountServiceAccountToken: {{ not (empty .Values.serviceAccountName) }}
volumes:
  - name: data
    persistentVolumeClaim: {claimName: {{ .Values.data.existingClaim | default (print .Release.Name "-data") | quote }}}
  - {name: tmp, emptyDir: {}}
  {{- with .Values.kubeconfigsSecret }}
  - {name: kubeconfigs, secret: {secretName: {{ quote . }}}}
  {{- end }}
  {{- with (.Values.ca).configMap }}
  - {name: ca, configMap: {name: {{ quote . }}, items: [{key: {{ $.Values.ca.key | default "ca.crt" | quote }}, path: ca.crt}]}}
  {{- end }}
{{- end }}

{{- define "trainshed.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "trainshed.password" -}}
- name: {{ last . }}
  valueFrom: {secretKeyRef: {name: {{ include "trainshed.secret" (first .) | quote }}, key: {{ last . }}}}
{{- end }}

{{/* What every container of the console has. */}}
{{- define "trainshed.container" -}}
image: {{ required "Set image to the one that you built from docker/Dockerfile." .Values.image | quote }}
{{ include "trainshed.confined" . }}
envFrom: [{secretRef: {name: {{ include "trainshed.secret" . | quote }}}}]
env:
  - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
  {{- $env := dict "TRAINSHED_PRODUCTION" "true" "TRAINSHED_DATA_DIR" "/data" "HOME" "/tmp" }}
  {{- $_ := set $env "TRAINSHED_PUBLIC_URL" (required "Set publicUrl to the address that users open." .Values.publicUrl) }}
  {{- $_ := set $env "FORWARDED_ALLOW_IPS" .Values.trustedProxies }}
  {{- with .Values.portsDomain }}
  {{- $_ := set $env "TRAINSHED_PORTS_DOMAIN" . }}
  {{- end }}
  {{- /* Prometheus asks each pod by its address. */}}
  {{- $_ := set $env "TRAINSHED_ALLOWED_HOSTS" "$(POD_IP)" }}
  {{- if .Values.postgres.enabled }}
  {{- $_ := set $env "DATABASE_URL" (printf "postgres://trainshed:$(POSTGRES_PASSWORD)@%s-postgres/postgres" .Release.Name) }}
  {{- end }}
  {{- if .Values.redis.enabled }}
  {{- $_ := set $env "REDIS_URL" (printf "redis://:$(REDIS_PASSWORD)@%s-redis" .Release.Name) }}
  {{- end }}
  {{- if (.Values.ca).configMap }}
  {{- $_ := set $env "TRAINSHED_CA_FILE" "/etc/trainshed/ca/ca.crt" }}
  {{- end }}
  {{- range $name, $value := mergeOverwrite $env .Values.env }}
  - {name: {{ quote $name }}, value: {{ quote $value }}}
  {{- end }}
volumeMounts:
  - {name: data, mountPath: /data}
  - {name: tmp, mountPath: /tmp}
  {{- if .Values.kubeconfigsSecret }}
  - {name: kubeconfigs, mountPath: /data/kubeconfigs, readOnly: true}
  {{- end }}
  {{- if (.Values.ca).configMap }}
  - {name: ca, mountPath: /etc/trainshed/ca, readOnly: true}
  {{- end }}
{{- end }}

{{/* Takes (list $ PART SETTINGS). */}}
{{- define "trainshed.claim" -}}
{{- $settings := last . -}}
{{- if not $settings.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ (first .).Release.Name }}-{{ index . 1 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [{{ $settings.accessMode | default "ReadWriteOnce" }}]
  resources: {requests: {storage: {{ $settings.size }}}}
  {{- with $settings.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Takes (list $ PART PORT). */}}
{{- define "trainshed.service" -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ (first .).Release.Name }}-{{ index . 1 }}
  labels: {{- include "trainshed.labels" (initial .) | nindent 4 }}
spec:
  selector: {{- include "trainshed.labels" (initial .) | nindent 4 }}
  ports: [{name: {{ index . 1 }}, port: {{ last . }}}]
{{- end }}
