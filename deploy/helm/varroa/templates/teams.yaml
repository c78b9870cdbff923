{{- $bindings := include "varroa.teamBindings" . | fromYaml }}
{{- range $namespace := .Values.teams.namespaces }}
{{- range $role, $account := $bindings }}
{{- include "varroa.binding" (list $ $namespace $role $account) }}
{{- end }}
{{- end }}
{{- if .Values.teams.manageNamespaces }}
---
# RBAC alone would let the operator bind itself to the Secrets of any namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: varroa-team-bindings
  labels: {{- include "varroa.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: [v1]
        resources: [rolebindings]
        operations: [CREATE, DELETE]
  matchConditions:
    - name: operator
      expression: request.userInfo.username == 'system:serviceaccount:varroa-system:varroa-operator'
  variables:
    - name: accounts
      expression: {{ toJson $bindings | quote }}
    - name: binding
      expression: "request.operation == 'DELETE' ? oldObject : object"
  validations:
    - expression: >-
        request.operation == 'DELETE' || request.namespace.startsWith('team-') ||
        (has(namespaceObject.metadata.labels) && 'varroa.dev/team' in namespaceObject.metadata.labels)
      messageExpression: >-
        'Varroa may enter only namespaces named team-* or labelled for it; run: kubectl label namespace ' +
        request.namespace + ' varroa.dev/team=TEAM'
      reason: Forbidden
    - expression: >-
        variables.binding.roleRef.kind == 'ClusterRole' && variables.binding.roleRef.name in variables.accounts &&
        variables.binding.?subjects.orValue([]).all(s, s.kind == 'ServiceAccount' &&
        s.?namespace.orValue('') == 'varroa-system' && s.name == variables.accounts[variables.binding.roleRef.name])
      message: Varroa may touch only bindings of its own ClusterRoles, each to its own account
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: varroa-team-bindings
  labels: {{- include "varroa.labels" . | nindent 4 }}
spec:
  policyName: varroa-team-bindings
  validationActions: [Deny]
{{- end }}
