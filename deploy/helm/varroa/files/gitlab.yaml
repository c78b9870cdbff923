# What GitLab runners need in the namespace of a Kubernetes Cloud's builds, beside builds.yaml. See docs/gitlab.md.
#   kubectl apply -n varroa-builds -f deploy/kubernetes/gitlab.yaml
#
# Each manager's own ServiceAccount is bound to this in that one namespace, to run its jobs as pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: varroa-gitlab-executor
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/exec, pods/attach]
    verbs: [create, get, patch, delete]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, get, update, delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, get, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [create, get]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [create, get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: varroa-cell-gitlab
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [create, get, update, delete]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [create, get, list, update, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, get, update]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [create, get, update]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [varroa-gitlab-executor]
    verbs: [bind]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: varroa-cell-gitlab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: varroa-cell-gitlab
subjects:
  - kind: ServiceAccount
    name: varroa-cell
    namespace: varroa-system
