{{/* The webhook role fills in caBundle, so it is left out here, and "helm upgrade" keeps it. */}}
{{- define "varroa.admissionClient" -}}
admissionReviewVersions: [v1]
sideEffects: None
timeoutSeconds: 10
clientConfig:
  service: {namespace: varroa-system, name: varroa-webhook, port: 443}
{{- end }}
{{- $operator := "system:serviceaccount:varroa-system:varroa-operator" }}
{{- $webhook := "system:serviceaccount:varroa-system:varroa-webhook" }}
# It changes nothing. It is a mutating one because those are asked before the schema is checked.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: varroa
  labels:
    {{- include "varroa.labels" . | nindent 4 }}
webhooks:
  - name: objects.varroa.dev
    {{- include "varroa.admissionClient" . | nindent 4 }}
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    rules:
      - operations: [CREATE, UPDATE]
        apiGroups: [varroa.dev]
        apiVersions: [v1alpha1]
        resources: ["*"]
      {{- if .Values.gitlab.enabled }}
      - operations: [CREATE, UPDATE]
        apiGroups: [gitlab.k8s.alekc.dev]
        apiVersions: [v1beta2]
        resources: [runners, multirunners]
      {{- end }}
    matchConditions:
      - name: not-the-operator
        expression: request.userInfo.username != '{{ $operator }}'
      # So that labels and finalizers can change while no webhook answers.
      - name: changes-the-spec
        expression: oldObject == null || object.?spec != oldObject.?spec
  {{- range list "runner" "checkout" "tenant" }}
  - name: {{ . }}-credential.varroa.dev
    {{- include "varroa.admissionClient" $ | nindent 4 }}
    # Secrets are the cluster's own kind, which must not depend on Varroa.
    failurePolicy: Ignore
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [secrets]}
    objectSelector:
      matchLabels: {varroa.dev/{{ . }}-credential: "true"}
    matchConditions:
      - name: not-the-operator
        expression: request.userInfo.username != '{{ $operator }}'
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: varroa-webhook
  labels:
    {{- include "varroa.labels" . | nindent 4 }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [varroa]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: varroa-webhook
  labels:
    {{- include "varroa.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: varroa-webhook}
subjects: [{kind: ServiceAccount, namespace: varroa-system, name: varroa-webhook}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: varroa-webhook
  namespace: varroa-system
  labels:
    {{- include "varroa.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [varroa-admission], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: varroa-webhook
  namespace: varroa-system
  labels:
    {{- include "varroa.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: varroa-webhook}
subjects: [{kind: ServiceAccount, namespace: varroa-system, name: varroa-webhook}]
---
# RBAC cannot narrow those rights enough for a role that faces the internet. Whoever may change a webhook's rules may
# change every pod, and whoever may create any Secret may have an account's token put in it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: varroa-webhook
  labels:
    {{- include "varroa.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [secrets]}
      - operations: [UPDATE]
        apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [mutatingwebhookconfigurations]
  matchConditions:
    - name: by-the-webhook
      expression: request.userInfo.username == '{{ $webhook }}'
  variables:
    - {name: after, expression: "dyn(object).?webhooks.orValue([])"}
    - {name: before, expression: "dyn(oldObject).?webhooks.orValue([])"}
  validations:
    - message: Varroa's webhook may create only the TLS Secret varroa-admission
      expression: >-
        request.operation != 'CREATE' ||
        object.metadata.name == 'varroa-admission' && dyn(object).type == 'kubernetes.io/tls'
    - message: Varroa's webhook may change only caBundle
      expression: >-
        request.operation != 'UPDATE' || size(variables.after) == size(variables.before) &&
        variables.after.all(now, variables.before.exists(was,
        size(now) == size(was) && now.all(key, key == 'clientConfig' || key in was && now[key] == was[key]) &&
        now.clientConfig.?service == was.clientConfig.?service && now.clientConfig.?url == was.clientConfig.?url))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: varroa-webhook
  labels:
    {{- include "varroa.labels" . | nindent 4 }}
spec:
  policyName: varroa-webhook
  validationActions: [Deny]
