{{- /* A ClusterRole with the rules of a role in files/, which a cell outside the cluster has applied by hand. */}}
{{- define "varroa.roleFromFile" }}
{{- $root := first . }}
{{- $name := index . 1 }}
{{- $source := index . 3 }}
{{- range $root.Files.Get (index . 2) | splitList "---" }}
{{- $object := fromYaml . }}
{{- if and $object.rules (eq $object.metadata.name $source) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "varroa.labels" $root | nindent 4 }}
rules: {{- toYaml $object.rules | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- include "varroa.roleFromFile" (list . "varroa-builds" "files/builds.yaml" "varroa-cell") }}
{{- if .Values.gitlab.enabled }}
{{- include "varroa.roleFromFile" (list . "varroa-gitlab-managers" "files/gitlab.yaml" "varroa-cell-gitlab") }}
{{- include "varroa.roleFromFile" (list . "varroa-gitlab-executor" "files/gitlab.yaml" "varroa-gitlab-executor") }}
{{- end }}
{{- $builds := .Values.builds }}
{{- if $builds.listNodes }}
{{- include "varroa.roleFromFile" (list . "varroa-capacity" "files/nodes.yaml" "varroa-nodes") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: varroa-capacity
  labels: {{- include "varroa.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: varroa-capacity}
subjects:
  - {kind: ServiceAccount, name: {{ quote .Values.cell.serviceAccount }}, namespace: varroa-system}
{{- end }}
{{- if $builds.namespace }}
{{- if $builds.createNamespace }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote $builds.namespace }}
  labels: {{- include "varroa.labels" . | nindent 4 }}
    pod-security.kubernetes.io/enforce: {{ $builds.podSecurityLevel }}
{{- end }}
{{- range $role, $account := include "varroa.buildBindings" . | fromYaml }}
{{- include "varroa.binding" (list $ $builds.namespace $role $account) }}
{{- end }}
---
# For the cloud's workloadServiceAccount. Nothing is bound to it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: varroa-workload
  namespace: {{ quote $builds.namespace }}
  labels: {{- include "varroa.labels" . | nindent 4 }}
automountServiceAccountToken: false
{{- with $builds.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}
