# One machine, as "deploy/install.sh --kubernetes" sets it up. Add the machine's address as expose.host.
expose:
  type: NodePort

operator:
  persistence:
    size: 10Gi

door:
  replicas: 1

cell:
  names: [default]
  # Git servers and Docker engines may be anywhere.
  egress: [{}]

webhook:
  replicas: 1

builds:
  podSecurityLevel: privileged
