# Flux's own policies admit only flux-system to the ports that serve artifacts and take events.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: allow-presync
  namespace: flux-system
spec:
  # Every Pod, as in Flux's own policies: each shard of source-controller has labels of its own.
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: presync
          podSelector:
            matchLabels:
              app.kubernetes.io/name: presync
      ports:
        - port: 9090
          protocol: TCP
