{{- /* Each outward role has a CA of its own, so that none can pose as another to a client that pins one. */}}
{{- range $key, $data := include "varroa.secrets" . | fromJson }}
---
apiVersion: v1
kind: Secret
{{ include "varroa.metadata" (list $ (include "varroa.secretName" (list $ $key))) }}
    varroa.dev/internal: "true" # the operator neither caches nor serves it
  annotations: {helm.sh/resource-policy: keep}
data: {{- toYaml $data | nindent 2 }}
{{- end }}
