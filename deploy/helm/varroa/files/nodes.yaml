# Optional, and the only right beyond a namespace: lets "varroactl capacity" count what the nodes have room for.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: varroa-nodes
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: varroa-nodes
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: varroa-nodes
subjects:
  - kind: ServiceAccount
    name: varroa-cell
    namespace: varroa-system
