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

{{/* An object's metadata in varroa-system. Takes (list $ NAME). */}}
{{- define "varroa.metadata" -}}
metadata:
  name: {{ index . 1 }}
  namespace: varroa-system
  labels: {{- include "varroa.labels" (first .) | nindent 4 }}
{{- end }}

{{/* Not empty if a proxy in front does TLS. */}}
{{- define "varroa.proxied" -}}
{{- if has .Values.expose.type (list "Ingress" "Gateway") }}yes{{ end }}
{{- end }}

{{/* The address at which outsiders reach a role. Takes (list $ ROLE). */}}
{{- define "varroa.url" -}}
{{- $expose := (first .).Values.expose }}
{{- $role := index . 1 }}
{{- $host := ternary (printf "[%s]" $expose.host) $expose.host (contains ":" $expose.host) }}
{{- if eq $expose.type "ClusterIP" -}}
https://varroa-{{ $role }}.varroa-system.svc:7420
{{- else if eq $expose.type "NodePort" -}}
https://{{ $host }}:{{ get $expose.nodePorts $role | int }}
{{- else -}}
https://{{ $host }}
{{- end }}
{{- end }}

{{/* The settings, as YAML, of a role that outsiders reach. Takes (list $ ROLE). */}}
{{- define "varroa.outwardSettings" -}}
ca-dir: /etc/varroa/ca
tls-name: [varroa-{{ index . 1 }}.varroa-system.svc]
public-url: {{ include "varroa.url" . | quote }}
{{- if include "varroa.proxied" (first .) }}
proxy-listen: 0.0.0.0:7480
{{- end }}
{{- end }}

{{/* The Services of such a role. Takes (list $ ROLE), and then any more ports for use inside the cluster. */}}
{{- define "varroa.services" -}}
{{- $root := first . }}
{{- $role := index . 1 }}
---
apiVersion: v1
kind: Service
{{ include "varroa.metadata" (list $root (print "varroa-" $role)) }}
spec:
  selector: {{- include "varroa.selector" $role | nindent 4 }}
  ports:
    - {name: https, port: 7420}
    {{- if include "varroa.proxied" $root }}
    - {name: http, port: 7480{{ if eq $role "door" }}, appProtocol: kubernetes.io/ws{{ end }}}
    {{- end }}
    {{- range slice . 2 }}
    - {{ toJson . }}
    {{- end }}
{{- if eq $root.Values.expose.type "NodePort" }}
---
apiVersion: v1
kind: Service
{{ include "varroa.metadata" (list $root (printf "varroa-%s-nodes" $role)) }}
spec:
  type: NodePort
  selector: {{- include "varroa.selector" $role | nindent 4 }}
  ports:
    - {name: https, port: 7420, nodePort: {{ get $root.Values.expose.nodePorts $role | int }}}
{{- end }}
{{- end }}

{{/* Gives an account of varroa-system a ClusterRole in one namespace. Takes (list $ NAMESPACE ROLE ACCOUNT). */}}
{{- define "varroa.binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ index . 2 }}
  namespace: {{ index . 1 | quote }}
  labels: {{- include "varroa.labels" (first .) | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ index . 2 }}}
subjects:
  - {kind: ServiceAccount, name: {{ index . 3 | quote }}, namespace: varroa-system}
{{- end }}

{{/* What cells need wherever they run builds, as YAML: ClusterRoles, and the account of each. */}}
{{- define "varroa.buildBindings" -}}
varroa-builds: {{ .Values.cell.serviceAccount | quote }}
{{- if .Values.gitlab.enabled }}
varroa-gitlab-managers: {{ .Values.cell.serviceAccount | quote }}
{{- end }}
{{- end }}

{{/* The same for a team's namespace. */}}
{{- define "varroa.teamBindings" -}}
varroa-secrets: varroa-operator
{{ include "varroa.buildBindings" . }}
{{- end }}
