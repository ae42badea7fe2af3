apiVersion: v2
name: presync
description: Says, before Argo CD or Flux syncs, whether the sync will fail or quietly break something.
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.29.0-0"
