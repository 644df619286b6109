# Without a console, nothing would take its finalizer off the pods of running jobs.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-uninstall
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 1
  template:
    metadata:
      labels: {{- include "trainshed.labels" (list $ "uninstall") | nindent 8 }}
    spec:
      {{- include "trainshed.consolePod" $ | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: uninstall
          command: [trainshed, manage, remove_finalizers]
          resources: {{ toJson .Values.worker.resources }}
          {{- include "trainshed.container" $ | nindent 10 }}
