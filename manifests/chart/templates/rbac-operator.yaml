apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-operator
  {{- include "cutover.metadata" . | nindent 2 }}
rules:
  - {apiGroups: [deletioncutover.io], resources: [deletioncutovers], verbs: [get, list, watch, patch]}
  - {apiGroups: [deletioncutover.io], resources: [deletioncutovers/status], verbs: [update]}
  # It deletes only the requests for a hold desk.
  - {apiGroups: [deletioncutover.io], resources: [cutoversignoffs], verbs: [list, watch, delete]}
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
    {{- with .Values.secretNames }}
    resourceNames: {{ toJson . }}
    {{- end }}
  # It creates pods only as dry runs and as hold desks.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [limitranges], verbs: [get, create, update, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get]}
  - {apiGroups: [""], resources: [replicationcontrollers], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [""], resources: [replicationcontrollers/scale], verbs: [get, patch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, update, patch]}
  - {apiGroups: [apps], resources: [statefulsets, daemonsets, replicasets], verbs: [get, list, patch]}
  - {apiGroups: [apps], resources: [deployments/scale, statefulsets/scale, replicasets/scale], verbs: [get, patch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [batch], resources: [cronjobs], verbs: [get, list, patch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, create, delete]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
  - {apiGroups: [keda.sh], resources: [scaledobjects], verbs: [list]}
  {{- range .Values.extraWorkloadKinds }}
  - {apiGroups: [{{ .group }}], resources: [{{ .resource }}], verbs: [get]}
  - {apiGroups: [{{ .group }}], resources: [{{ .resource }}/scale], verbs: [get, patch]}
  {{- end }}
{{- range $namespace := .Values.watchNamespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if $namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ $.Release.Name }}-operator
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  {{- include "cutover.metadata" $ | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $.Release.Name }}-operator}
subjects:
  - {kind: ServiceAccount, name: {{ $.Release.Name }}, namespace: {{ $.Release.Namespace }}}
{{- end }}
---
# It reads its image from its own pod, because kustomize or a webhook may have changed the chart's.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}-own-pod
  namespace: {{ .Release.Namespace }}
  {{- include "cutover.metadata" . | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}-own-pod
  namespace: {{ .Release.Namespace }}
  {{- include "cutover.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}-own-pod}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}}
