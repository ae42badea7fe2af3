# The servers that get these have webhook admission off, and the bindings name no policy that exists.
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  weight: 3
  webhooks:
    - name: check.example.com
      admissionReviewVersions: [v1]
      sideEffects: None
      failurePolicy: Ignore
      timeoutSeconds: 5
      clientConfig: {url: "https://127.0.0.1:1/check"}
      rules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [toys], scope: Namespaced}]
      namespaceSelector: {matchLabels: {checked: "true"}}
      matchConditions: [{name: not-system, expression: "!request.userInfo.username.startsWith('system:')"}]
- apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingWebhookConfiguration
  weight: 2
  webhooks:
    - name: fill.example.com
      admissionReviewVersions: [v1, v1beta1]
      sideEffects: NoneOnDryRun
      reinvocationPolicy: IfNeeded
      matchPolicy: Exact
      clientConfig: {service: {name: hook, namespace: nowhere, path: /fill, port: 8443}}
      rules: [{apiGroups: [example.com], apiVersions: ["*"], operations: ["*"], resources: [toys, toys/status]}]
      objectSelector: {matchExpressions: [{key: skip, operator: DoesNotExist}]}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  weight: 4
  spec:
    failurePolicy: Fail
    paramKind: {apiVersion: v1, kind: ConfigMap}
    matchConstraints:
      resourceRules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [toys]}]
    matchConditions: [{name: named, expression: has(object.metadata.name)}]
    variables: [{name: size, expression: object.spec.size}]
    validations:
      - {expression: variables.size <= int(params.data.most), message: too big, reason: Forbidden}
      - {expression: variables.size > 0, messageExpression: "'size is ' + string(variables.size)"}
    auditAnnotations: [{key: size, valueExpression: string(variables.size)}]
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  weight: 2
  spec:
    policyName: absent
    validationActions: [Deny, Audit]
    paramRef: {name: limits, namespace: prod, parameterNotFoundAction: Deny}
    matchResources: {namespaceSelector: {matchLabels: {checked: "true"}}}
- apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingAdmissionPolicy
  spec:
    reinvocationPolicy: Never
    matchConstraints:
      resourceRules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [toys]}]
    mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{spec: Object.spec{size: 1}}"}}]
- {apiVersion: admissionregistration.k8s.io/v1, kind: MutatingAdmissionPolicyBinding, spec: {policyName: absent}}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  weight: 4
  spec:
    scope: Namespaced
    names: {kind: Toy, plural: toys, singular: toy, shortNames: [ty], categories: [all]}
    versions:
      - name: v1
        served: true
        storage: true
        schema:
          openAPIV3Schema:
            type: object
            properties:
              spec:
                type: object
                required: [size]
                x-kubernetes-validations: [{rule: self.size <= 9, message: too big, fieldPath: .size}]
                properties:
                  size: {type: integer, minimum: 1, default: 1}
                  colour: {type: string, enum: [red, blue], pattern: "^[a-z]+$", maxLength: 9}
                  port: {x-kubernetes-int-or-string: true}
                  tags: {type: object, additionalProperties: {type: string}}
                  parts:
                    type: array
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys: [name]
                    items: {type: object, required: [name], properties: {name: {type: string}}}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  weight: 3
  spec:
    scope: Cluster
    names: {kind: Toy, plural: toys, listKind: ToyList}
    conversion: {strategy: None}
    versions:
      - name: v1beta1
        served: true
        storage: false
        deprecated: true
        deprecationWarning: Use v1
        schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
      - name: v1
        served: true
        storage: true
        subresources: {status: {}, scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}}
        additionalPrinterColumns: [{name: Size, type: integer, jsonPath: .spec.size, priority: 1}]
        schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
- apiVersion: cases.example.com/v1
  kind: Format
  weight: 5
  spec:
    at: "2024-01-01T00:00:00Z"
    day: "2024-02-29"
    every: 1h30m
    id: 123e4567-e89b-42d3-a456-426614174000
    host: shop.example.com
    mail: ann@example.com
    link: https://127.0.0.1/a
    ipv4: 192.0.2.1
    ipv6: "2001:db8::1"
    range: 192.0.2.0/24
    mac: "00:00:5e:00:53:01"
    blob: aGk=
    colour: "#ff0000"
    small: 1
    large: 1
    ratio: 0.5
- apiVersion: cases.example.com/v1
  kind: Shape
  weight: 4
  spec:
    size: 2
    mode: fast
    port: http
    zones: [a, b]
    pools: [{name: a, weight: 10}, {name: b}]
    limits: {cpu: 500m}
    source: {git: shop}
    window: {from: "2024-01-01T00:00:00Z", lasts: 1h}
    resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
