{{- $settings := include "varroa.outwardSettings" (list . "webhook") | fromYaml }}
{{- $_ := set $settings "admission-listen" "0.0.0.0:7443" }}
{{- include "varroa.role" (dict "root" . "role" "webhook" "settings" $settings "account" "varroa-webhook") }}
{{ include "varroa.services" (list . "webhook" (dict "name" "admission" "port" 443 "targetPort" 7443)) }}
