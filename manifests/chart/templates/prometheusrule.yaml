{{- if .Values.prometheusRule.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "cutover.labelsWith" (list . .Values.prometheusRule.labels) | nindent 4 }}
spec:
  {{- $rules := include "cutover.alerts" . | fromYaml }}
  {{- range (first $rules.groups).rules }}
  {{- $_ := mergeOverwrite .labels ($.Values.prometheusRule.alertLabels | default dict) }}
  {{- end }}
  {{- toYaml $rules | nindent 2 }}
{{- end }}
