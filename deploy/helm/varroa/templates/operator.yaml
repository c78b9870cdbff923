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
{{- $oidc := (.Values.sso | default dict).oidc | default dict }}
{{- $ldap := (.Values.sso | default dict).ldap | default dict }}
{{- if and (or $oidc.issuer $oidc.clientId $oidc.clientSecret $oidc.caSecret) (not (and $oidc.issuer $oidc.clientId)) }}
  {{- fail "sso.oidc needs both an issuer and a clientId" }}
{{- end }}
{{- if and (values $ldap | compact) (not (and $ldap.urls $ldap.userBase $ldap.groupBase)) }}
  {{- fail "sso.ldap needs urls, a userBase and a groupBase" }}
{{- end }}
{{- if ne (empty $ldap.bindDn) (empty $ldap.bindSecret) }}
  {{- fail "sso.ldap.bindDn and sso.ldap.bindSecret go together" }}
{{- end }}
{{- range $flag, $value := dict "oidc-issuer" $oidc.issuer "oidc-client-id" $oidc.clientId "ldap-url" $ldap.urls "ldap-active-directory" $ldap.activeDirectory "ldap-user-base" $ldap.userBase "ldap-group-base" $ldap.groupBase "ldap-bind-dn" $ldap.bindDn }}
  {{- if $value }}{{ $_ := set $settings $flag $value }}{{ end }}
{{- end }}
{{- $files := list }}
{{- range $flag, $from := dict "oidc-client-secret" (list $oidc.clientSecret "clientSecret") "oidc-ca" (list $oidc.caSecret "ca.crt") "ldap-bind-password" (list $ldap.bindSecret "password") "ldap-ca" (list $ldap.caSecret "ca.crt") }}
  {{- with first $from }}
    {{- $_ := set $settings (print $flag "-file") (print "/etc/varroa/" $flag) }}
    {{- $files = append $files (dict "secret" (dict "name" . "items" (list (dict "key" (last $from) "path" $flag)))) }}
  {{- end }}
{{- end }}
{{- $persistence := .Values.operator.persistence }}
{{- $data := dict "persistentVolumeClaim" (dict "claimName" ($persistence.existingClaim | default "varroa-operator")) }}
{{- /* These sign in the image's varroactl. */}}
{{- $env := list (dict "name" "VARROA_ADMIN_TOKEN_FILE" "value" "/run/varroa-tokens/admin") (dict "name" "VARROACTL_CA_FILE" "value" "/etc/varroa/ca/ca.crt") }}
{{- include "varroa.role" (dict "root" . "role" "operator" "settings" $settings "data" $data "files" $files "env" $env "account" "varroa-operator") }}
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
