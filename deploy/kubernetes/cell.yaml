# The account that a cell signs in as. It lives apart from the builds, where no pod can be made to run as it.
apiVersion: v1
kind: Namespace
metadata:
  name: varroa-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: varroa-cell
  namespace: varroa-system
