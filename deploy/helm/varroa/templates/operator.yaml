{{- $settings := include "varroa.outwardSettings" (list . "operator") | fromYaml }}
{{- $_ := set $settings "objects" "kubernetes" }}
{{- $_ := set $settings "token-dir" "/run/varroa-tokens" }}
{{- $_ := set $settings "door-url" (include "varroa.url" (list . "door")) }}
{{- if .Values.teams.manageNamespaces }}
  {{- $bindings := list }}
  {{- range $role, $account := include "varroa.teamBindings" . | fromYaml }}
    {{- $bindings = append $bindings (print $role "=" $account) }}
  {{- end }}
  {{- $_ := set $settings "team-binding" $bindings }}
{{- end }}
{{- $persistence := .Values.operator.persistence }}
{{- $data := dict "persistentVolumeClaim" (dict "claimName" ($persistence.existingClaim | default "varroa-operator")) }}
{{- /* These sign in the image's varroactl. */}}
{{- $env := list (dict "name" "VARROA_ADMIN_TOKEN_FILE" "value" "/run/varroa-tokens/admin") (dict "name" "VARROACTL_CA_FILE" "value" "/etc/varroa/ca/ca.crt") }}
{{- include "varroa.role" (dict "root" . "role" "operator" "settings" $settings "data" $data "env" $env "account" "varroa-operator") }}
{{ include "varroa.services" (list . "operator") }}
{{- if not $persistence.existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
{{ include "varroa.metadata" (list . "varroa-operator") }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  {{- with $persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ $persistence.size }}}
{{- end }}
