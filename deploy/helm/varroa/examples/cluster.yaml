# A shared cluster. Copy this, change what is marked, and:
#   helm upgrade --install varroa deploy/helm/varroa -n varroa-system --create-namespace -f my-values.yaml --wait
image: registry.example/varroa:0.1.0 # CHANGE ME
imagePullSecrets: [] # CHANGE ME, if the registry is private

expose:
  type: Ingress
  host: ci.example # CHANGE ME
  ingress:
    className: nginx # CHANGE ME
    tlsSecret: varroa-public-tls # CHANGE ME
    # Logs stream, links stay open, and working trees are large.
    annotations:
      nginx.ingress.kubernetes.io/proxy-body-size: "0"
      nginx.ingress.kubernetes.io/proxy-buffering: "off"
      nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
  # Or type: Gateway, with:
  # gateway:
  #   parentRefs: [{name: public, namespace: gateways, sectionName: https}]

operator:
  settings:
    keep-for: 30d
    # CHANGE ME: the cluster's pod and service networks, where teams may name no ssh host or git server.
    deny-destination: [10.42.0.0/16, 10.43.0.0/16]
  persistence:
    size: 100Gi
    storageClass: "" # CHANGE ME, unless the default is block storage: SQLite must not be on NFS

cell:
  egress:
    - ports: [{port: 443}, {port: 6443}]
    - to: [{ipBlock: {cidr: 192.0.2.10/32}}] # CHANGE ME: a git server that is cloned over SSH
      ports: [{port: 22}]

builds:
  helperImage: registry.example/varroa-helper:0.1.0 # CHANGE ME
  podSecurityLevel: baseline
