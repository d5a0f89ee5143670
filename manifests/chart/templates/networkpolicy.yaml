{{- /* Egress stays open unless given: the chart cannot know where the API and databases are. */ -}}
{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-operator
  namespace: {{ .Release.Namespace }}
  {{- include "cutover.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "cutover.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: metrics}]
      from: {{ toJson .Values.networkPolicy.metricsFrom }}
  {{- with .Values.networkPolicy.egress }}
  egress: {{ toJson . }}
  {{- end }}
{{- range .Values.watchNamespaces }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $.Release.Name }}-workers
  namespace: {{ quote . }}
  {{- include "cutover.metadata" $ | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      deletioncutover.io/role: worker
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: health}]
      from: {{ toJson $.Values.networkPolicy.metricsFrom }}
{{- end }}
{{- end }}
