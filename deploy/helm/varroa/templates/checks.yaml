{{- /* What values.schema.json cannot say, or cannot say clearly. */}}
{{- if ne .Release.Namespace "varroa-system" }}
  {{- fail (printf "Varroa lives in the namespace varroa-system, not %s; pass --namespace varroa-system --create-namespace" .Release.Namespace) }}
{{- end }}
{{- with .Values.expose }}
  {{- if and (ne .type "ClusterIP") (not .host) }}
    {{- fail (printf "expose.type %s needs expose.host: the name or address that users and runners dial" .type) }}
  {{- end }}
  {{- if and (eq .type "Gateway") (not .gateway.parentRefs) }}
    {{- fail "expose.type Gateway needs expose.gateway.parentRefs, such as [{name: public, namespace: gateways}]" }}
  {{- end }}
  {{- if ne (values .nodePorts | uniq | len) 3 }}
    {{- fail "expose.nodePorts must be three different ports" }}
  {{- end }}
{{- end }}
{{- if has "varroa-system" (append .Values.teams.namespaces .Values.builds.namespace) }}
  {{- fail "a build in varroa-system could mount Varroa's own Secrets; name others in builds.namespace and teams.namespaces" }}
{{- end }}
{{- if and .Values.teams.manageNamespaces .Values.teams.namespaces }}
  {{- fail "teams.namespaces is a fixed list in place of the operator's managing them; also set teams.manageNamespaces=false" }}
{{- end }}
{{- if has .Values.builds.namespace .Values.teams.namespaces }}
  {{- fail "builds.namespace is shared by all teams, so it cannot be one of teams.namespaces" }}
{{- end }}
