{{/* Names are fixed, since a cluster has one Varroa: varroa-ROLE is a role's account, Service and Deployment. */}}

{{- define "varroa.labels" -}}
app.kubernetes.io/name: varroa
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes a role's name. */}}
{{- define "varroa.selector" -}}
app.kubernetes.io/name: varroa
app.kubernetes.io/component: {{ . }}
{{- end }}
