- apiVersion: v1
  kind: Service
  weight: 4
  spec:
    selector: {app: shop}
    ports:
      - {name: http, port: 80, targetPort: http, appProtocol: kubernetes.io/h2c}
      - {name: dns, port: 53, targetPort: 5353, protocol: UDP}
    sessionAffinity: ClientIP
    sessionAffinityConfig: {clientIP: {timeoutSeconds: 600}}
    internalTrafficPolicy: Local
- apiVersion: v1
  kind: Service
  weight: 3
  spec:
    type: LoadBalancer
    ports: [{port: 443}]
    externalTrafficPolicy: Local
    externalIPs: [192.0.2.10]
    loadBalancerClass: example.com/lb
    loadBalancerSourceRanges: [192.0.2.0/24]
    ipFamilies: [IPv4]
    ipFamilyPolicy: SingleStack
- {apiVersion: v1, kind: Service, weight: 2, spec: {type: NodePort, selector: {app: shop}, ports: [{port: 80}]}}
- {apiVersion: v1, kind: Service, spec: {clusterIP: None, selector: {app: shop}, publishNotReadyAddresses: true}}
- {apiVersion: v1, kind: Service, spec: {type: ExternalName, externalName: db.example.com}}
- apiVersion: v1
  kind: Endpoints
  subsets: [{addresses: [{ip: 192.0.2.1, hostname: a, nodeName: node-1}], ports: [{name: http, port: 80}]}]
- apiVersion: discovery.k8s.io/v1
  kind: EndpointSlice
  addressType: IPv4
  endpoints: [{addresses: [192.0.2.1], hostname: a, conditions: {ready: true}, hints: {forZones: [{name: a}]}}]
  ports: [{name: http, port: 80, protocol: TCP}]
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  weight: 6
  spec:
    ingressClassName: nginx
    defaultBackend: {resource: {apiGroup: example.com, kind: Bucket, name: assets}}
    tls: [{hosts: [shop.example.com], secretName: tls}]
    rules:
      - host: "*.example.com"
        http:
          paths:
            - {path: /api, pathType: Prefix, backend: {service: {name: api, port: {number: 80}}}}
            - {path: /, pathType: ImplementationSpecific, backend: {service: {name: web, port: {name: http}}}}
- apiVersion: networking.k8s.io/v1
  kind: IngressClass
  spec:
    controller: example.com/ingress
    parameters: {apiGroup: example.com, kind: Settings, name: a, scope: Namespace, namespace: ingress}
- apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  weight: 6
  spec:
    podSelector: {matchLabels: {app: shop}}
    policyTypes: [Ingress, Egress]
    ingress:
      - from: [{namespaceSelector: {matchExpressions: [{key: team, operator: Exists}]}, podSelector: {}}]
        ports: [{port: http, protocol: TCP}]
    egress:
      - to: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}]
        ports: [{port: 8000, endPort: 9000}]
