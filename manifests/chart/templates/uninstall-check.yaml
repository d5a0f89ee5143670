{{- /* Helm shows only the name of a hook that failed, so the name says what was checked. */ -}}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name | trunc 40 }}-no-cutover-in-progress
  namespace: {{ .Release.Namespace }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 240
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels: {{ toJson .Values.podLabels }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      restartPolicy: Never
      {{- include "cutover.pod" . | nindent 6 }}
      containers:
        - name: check
          {{- include "cutover.container" . | nindent 10 }}
          command: [python3, -m, cutover_operator.uninstall]
          args: {{ toJson .Values.watchNamespaces }}
