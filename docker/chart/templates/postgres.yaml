{{- if .Values.postgres.enabled }}
{{- $labels := include "trainshed.labels" (list $ "postgres") }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}-postgres
  labels: {{- $labels | nindent 4 }}
spec:
  serviceName: {{ .Release.Name }}-postgres
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      {{- include "trainshed.pod" (list $ .Values.postgres.runAsUser) | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: postgres
          image: {{ quote .Values.postgres.image }}
          {{- include "trainshed.confined" . | nindent 10 }}
          resources: {{ toJson .Values.postgres.resources }}
          env:
            - {name: PGDATA, value: /database/data}
            - {name: PGHOST, value: /tmp}
            - {name: PGUSER, value: trainshed}
            {{- include "trainshed.password" (list $ "POSTGRES_PASSWORD") | nindent 12 }}
          # No image's own entry point is used, so any image with PostgreSQL on its PATH will do.
          command:
            - sh
            - -ec
            - |
              if [ ! -d "$PGDATA" ]; then
                rm -rf /database/new
                printf %s "$POSTGRES_PASSWORD" >/tmp/password
                initdb /database/new --username=trainshed --pwfile=/tmp/password --auth-local=trust --auth-host=scram-sha-256 --encoding=UTF8 --locale=C.UTF-8
                echo "host all all all scram-sha-256" >>/database/new/pg_hba.conf
                mv /database/new "$PGDATA"
              fi
              chmod 700 "$PGDATA"
              exec postgres -k /tmp -c listen_addresses='*' -c max_connections=500
          # SIGTERM alone would wait for every client to leave.
          lifecycle: {preStop: {exec: {command: [pg_ctl, stop, --mode=fast]}}}
          readinessProbe: {exec: {command: [pg_isready, --dbname=postgres]}, periodSeconds: 3, timeoutSeconds: 10}
          volumeMounts: [{name: database, mountPath: /database}, {name: tmp, mountPath: /tmp}]
      volumes:
        - name: database
          persistentVolumeClaim: {claimName: {{ .Values.postgres.existingClaim | default (print .Release.Name "-postgres") | quote }}}
        - {name: tmp, emptyDir: {}}
---
{{ include "trainshed.service" (list $ "postgres" 5432) }}
---
{{ include "trainshed.claim" (list $ "postgres" .Values.postgres) }}
{{- end }}
