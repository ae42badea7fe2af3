# Flux's own policies admit only flux-system to the ports that serve artifacts and take events.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: allow-presync
  namespace: flux-system
spec:
  podSelector:
    matchExpressions:
      - key: app
        operator: In
        values: [source-controller, notification-controller]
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
