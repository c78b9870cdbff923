{{/* Takes (list $ KEY), for a key of existingSecrets. */}}
{{- define "varroa.secretName" -}}
{{- get (first .).Values.existingSecrets (index . 1) | default (print "varroa-" (kebabcase (index . 1))) }}
{{- end }}

{{/*
The data of the Secrets that the chart makes, as JSON by their keys in existingSecrets. What the cluster already
has is kept. The answer is remembered, so that every template sees the same new values.
*/}}
{{- define "varroa.secrets" -}}
{{- if not (hasKey .Values "madeSecrets") }}
  {{- $made := dict }}
  {{- range $key, $existing := .Values.existingSecrets }}
    {{- if not $existing }}
      {{- $kept := (lookup "v1" "Secret" "varroa-system" (include "varroa.secretName" (list $ $key))).data | default dict }}
      {{- $_ := set $made $key (include (eq $key "tokens" | ternary "varroa.tokens" "varroa.ca") (list $ $kept) | fromYaml) }}
    {{- end }}
  {{- end }}
  {{- $_ := set .Values "madeSecrets" $made }}
{{- end }}
{{- toJson .Values.madeSecrets }}
{{- end }}

{{/* Both take (list $ KEPT). */}}
{{- define "varroa.tokens" -}}
{{- $kept := index . 1 }}
{{- $names := list "admin" "door" "probe" "webhook" }}
{{- range (first .).Values.cell.names }}
  {{- $names = append $names (print "cell." .) }}
{{- end }}
{{- range $names }}
{{ . }}: {{ get $kept . | default (print "vra_" (randAlphaNum 40) | b64enc) | quote }}
{{- end }}
{{- end }}

{{- define "varroa.ca" -}}
{{- with index . 1 }}
{{- toYaml . }}
{{- else }}
{{- $ca := genCAWithKey (print "Varroa CA " (randAlpha 8 | lower)) 7300 (genPrivateKey "ecdsa") }}
ca.crt: {{ b64enc $ca.Cert }}
ca.key: {{ b64enc $ca.Key }}
server.key: {{ genPrivateKey "ecdsa" | b64enc }}
{{- end }}
{{- end }}
