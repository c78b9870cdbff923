{{- include "varroa.role" (dict "root" . "role" "probe" "settings" dict) }}
