# A busy API server learns late which pods a node runs, and each refusal delays a pod by 10 s.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: test-nodes}
rules:
  - apiGroups: [""]
    resources: [configmaps, persistentvolumeclaims, persistentvolumes, secrets]
    verbs: [get, list, watch]
  - {apiGroups: [""], resources: [serviceaccounts/token], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: test-nodes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: test-nodes}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}
