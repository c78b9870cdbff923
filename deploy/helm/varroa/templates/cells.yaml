{{- /* A Deployment for each, since a StatefulSet cannot give each pod the label that its NetworkPolicy selects. */}}
{{- $proxy := .Values.cell.cloneProxy | default dict }}
{{- $files := list }}
{{- $proxySettings := dict }}
{{- range $flag, $value := dict "clone-proxy" $proxy.url "clone-no-proxy" $proxy.noProxy "clone-proxy-resolves" $proxy.resolves }}
  {{- if $value }}{{ $_ := set $proxySettings $flag $value }}{{ end }}
{{- end }}
{{- with $proxy.loginSecret }}
  {{- $_ := set $proxySettings "clone-proxy-login-file" "/etc/varroa/proxy-login" }}
  {{- $files = list (dict "secret" (dict "name" . "items" (list (dict "key" "login" "path" "proxy-login")))) }}
{{- end }}
{{- if and $proxySettings (not $proxy.url) }}
  {{- fail "the other values of cell.cloneProxy need cell.cloneProxy.url" }}
{{- end }}
{{- range $cell := .Values.cell.names }}
{{- $settings := dict "cell" $cell "advertise-url" (printf "https://varroa-cell-%s.varroa-system.svc:7420" $cell) }}
{{- $data := dict "emptyDir" (dict "sizeLimit" $.Values.cell.scratchSize) }}
{{- include "varroa.role" (dict "root" $ "role" "cell" "cell" $cell "settings" (merge $settings $proxySettings) "files" $files "data" $data "account" $.Values.cell.serviceAccount) }}
---
apiVersion: v1
kind: Service
{{ include "varroa.metadata" (list $ (print "varroa-cell-" $cell)) }}
spec:
  # The operator tells doors when a cell is ready, sooner than a kubelet would.
  publishNotReadyAddresses: true
  selector: {{- include "varroa.selector" "cell" | nindent 4 }}
    varroa.dev/cell: {{ quote $cell }}
  ports:
    - {name: https, port: 7420}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "varroa.metadata" (list . (quote .Values.cell.serviceAccount)) }}
---
# The operator's policy for each cell allows only its ssh runners. Policies add up, and this has the rest.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "varroa.metadata" (list . "varroa-cells") }}
spec:
  podSelector:
    matchLabels: {{- include "varroa.selector" "cell" | nindent 6 }}
  policyTypes: [Egress]
  egress:
    - ports: [{protocol: UDP, port: 53}, {protocol: TCP, port: 53}]
    - to:
        - podSelector:
            matchLabels: {{- include "varroa.selector" "operator" | nindent 14 }}
      ports: [{port: 7420}]
    {{- with $proxy.url }}
    - ports: [{port: {{ splitList ":" . | last | atoi }}}]
    {{- end }}
    {{- range .Values.cell.egress }}
    - {{ toJson . }}
    {{- end }}
