{{- if .Values.dashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-dashboard
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "cutover.labelsWith" (list . .Values.dashboard.labels) | nindent 4 }}
data:
  deletion-cutover.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
