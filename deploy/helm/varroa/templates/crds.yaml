{{/* Not in crds/, which "helm upgrade" leaves alone. files/crds.yaml is the output of "varroa crds --gitlab". */}}
{{- if .Values.crds.install }}
{{- range .Files.Get "files/crds.yaml" | trimPrefix "---\n" | splitList "\n---\n" }}
{{- $definition := fromYaml . }}
{{- if or $.Values.gitlab.enabled (eq $definition.spec.group "varroa.dev") }}
---
apiVersion: {{ $definition.apiVersion }}
kind: {{ $definition.kind }}
metadata:
  name: {{ $definition.metadata.name }}
  labels:
    {{- include "varroa.labels" $ | nindent 4 }}
  annotations:
    # Deleting a definition deletes its objects.
    helm.sh/resource-policy: keep
spec: {{ toJson $definition.spec }}
{{- end }}
{{- end }}
{{- end }}
