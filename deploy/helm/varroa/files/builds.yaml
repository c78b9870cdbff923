# All that a Kubernetes Cloud needs in the namespace of its builds. See docs/kubernetes.md.
#   kubectl create namespace varroa-builds
#   kubectl apply -n varroa-builds -f deploy/kubernetes/builds.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: varroa-cell
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, list, delete]
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list, watch]
  # A WebSocket is opened with GET, and from Kubernetes 1.35 on it is also checked as a create.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  # Only for "varroactl capacity".
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list]
  # Only to show the log of a service that fails to start.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # Only for --image-credential, and for services' credentials.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: varroa-cell
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: varroa-cell
subjects:
  - kind: ServiceAccount
    name: varroa-cell
    namespace: varroa-system
---
# For the cloud's workloadServiceAccount. Nothing is bound to it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: varroa-workload
automountServiceAccountToken: false
