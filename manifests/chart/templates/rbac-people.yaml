{{- /*
Roles to bind in a namespace. None aggregates into `edit` or `admin`: the right to sign is always
given by name.
*/ -}}
{{- $signing := dict
  "viewer" (list)
  "author" (list)
  "release-approver" (list "sign-release" "sign-stopped" "pause" "resume" "abort")
  "security-approver" (list "sign-security" "sign-stopped" "pause" "resume" "abort")
  "responder" (list "sign-stopped" "pause" "resume" "abort")
  "hold-manager" (list "handle-holds")
}}
{{- range $role, $verbs := $signing }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $.Release.Name }}-{{ $role }}
  {{- include "cutover.metadata" $ | nindent 2 }}
rules:
  - {apiGroups: [deletioncutover.io], resources: [deletioncutovers, cutoversignoffs], verbs: [get, list, watch]}
  {{- with $verbs }}
  - {apiGroups: [deletioncutover.io], resources: [cutoversignoffs], verbs: [create]}
  - {apiGroups: [deletioncutover.io], resources: [deletioncutovers], verbs: [{{ join ", " . }}]}
  {{- end }}
  {{- if eq $role "author" }}
  - {apiGroups: [deletioncutover.io], resources: [deletioncutovers], verbs: [create, update, patch, delete]}
  {{- end }}
  {{- if has $role (list "author" "responder") }}
  - {apiGroups: [deletioncutover.io], resources: [deletioncutovers/scale], verbs: [get, update, patch]}
  {{- end }}
  {{- if eq $role "hold-manager" }}
  # The hold-desk policy narrows this to commands about holds.
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  {{- end }}
  {{- if eq $role "responder" }}
  # `fences` and `hold` run in a short-lived pod that has the workers' volume and login.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  {{- end }}
{{- end }}
