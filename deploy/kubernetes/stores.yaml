# For a Kubernetes Cloud with a store.storageClassName: lets the cell keep a claim for each team. See docs/kubernetes.md.
#   kubectl apply -n varroa-builds -f deploy/kubernetes/stores.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: varroa-cell-stores
rules:
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [create, list, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: varroa-cell-stores
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: varroa-cell-stores
subjects:
  - kind: ServiceAccount
    name: varroa-cell
    namespace: varroa-system
