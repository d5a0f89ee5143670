apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  {{- include "cutover.metadata" . | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  {{- include "cutover.metadata" . | nindent 2 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "cutover.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "cutover.labelsWith" (list . .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- include "cutover.pod" . | nindent 6 }}
      containers:
        - name: operator
          {{- include "cutover.container" . | nindent 10 }}
          command: [cutover, operator]
          args:
            {{- range .Values.watchNamespaces }}
            - --namespace={{ . }}
            {{- else }}
            - --all-namespaces
            {{- end }}
            {{- if not .Values.approvals.twoPeople }}
            - --single-approver
            {{- end }}
          env:
            # malloc keeps freed pages for each arena, and every cutover's thread lists pods.
            - {name: MALLOC_ARENA_MAX, value: "2"}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          ports:
            - {name: metrics, containerPort: 8080}
          startupProbe:
            httpGet: {path: /health/live, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 180
          livenessProbe:
            httpGet: {path: /health/live, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /health/ready, port: metrics}
            timeoutSeconds: 5
