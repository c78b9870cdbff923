apiVersion: v2
name: varroa
description: Gives each team its own CI build machines, and runs its builds on them
type: application
version: 0.1.0
appVersion: 0.1.0
# ValidatingAdmissionPolicy is stable from 1.30 on.
kubeVersion: ">=1.30.0-0"
