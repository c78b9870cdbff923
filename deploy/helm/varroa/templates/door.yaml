{{- $settings := include "varroa.outwardSettings" (list . "door") | fromYaml }}
{{- include "varroa.role" (dict "root" . "role" "door" "settings" $settings) }}
{{ include "varroa.services" (list . "door") }}
