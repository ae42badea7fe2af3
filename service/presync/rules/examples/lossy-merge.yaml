about: >-
  Argo CD applies client-side. Its patch pairs ports by their number alone, so to drop one of these two
  deletes both.
argocd_tracking: annotation
live: |
  apiVersion: v1
  kind: Service
  metadata:
    name: dns
  spec:
    ports:
    - {name: metrics, port: 9153}
    - {name: dns-udp, port: 53, protocol: UDP}
    - {name: dns-tcp, port: 53, protocol: TCP}
bad: |2
     - {name: dns-udp, port: 53, protocol: UDP}
  -  - {name: dns-tcp, port: 53, protocol: TCP}
severity: block
headline: >-
  Service prod/dns: the stored object will not have ports[53/UDP] as the manifest says, because a patch pairs
  the list's items by one key, which two of them share or shared
good: |2
   metadata:
     name: dns
  +  annotations: {argocd.argoproj.io/sync-options: Replace=true}
  @@
     - {name: dns-udp, port: 53, protocol: UDP}
  -  - {name: dns-tcp, port: 53, protocol: TCP}
