# The `spec` of each custom kind in extensions.yaml.
Format:
  type: object
  properties:
    at: {type: string, format: date-time}
    day: {type: string, format: date}
    every: {type: string, format: duration}
    id: {type: string, format: uuid}
    host: {type: string, format: hostname}
    mail: {type: string, format: email}
    link: {type: string, format: uri}
    ipv4: {type: string, format: ipv4}
    ipv6: {type: string, format: ipv6}
    range: {type: string, format: cidr}
    mac: {type: string, format: mac}
    blob: {type: string, format: byte}
    colour: {type: string, format: hexcolor}
    short: {type: string, format: k8s-short-name}
    long: {type: string, format: k8s-long-name}
    other: {type: string, format: made-up}
    small: {type: integer, format: int32}
    large: {type: integer, format: int64}
    ratio: {type: number, format: float}
Shape:
  type: object
  required: [size]
  x-kubernetes-validations: [{rule: "!has(self.mode) || self.mode != 'safe' || self.size > 2"}]
  properties:
    size: {type: integer, minimum: 1, maximum: 100, exclusiveMaximum: true}
    step: {type: number, multipleOf: 2}
    mode: {type: string, enum: [fast, safe], default: fast}
    note: {type: string, nullable: true, minLength: 2, maxLength: 20}
    port: {x-kubernetes-int-or-string: true}
    zones: {type: array, minItems: 1, maxItems: 3, x-kubernetes-list-type: set, items: {type: string, pattern: "^[a-z]+$"}}
    pools:
      type: array
      x-kubernetes-list-type: map
      x-kubernetes-list-map-keys: [name]
      items: {type: object, required: [name], properties: {name: {type: string}, weight: {type: integer, minimum: 0}}}
    limits:
      type: object
      maxProperties: 2
      additionalProperties: {type: string, maxLength: 20, x-kubernetes-validations: [{rule: isQuantity(self)}]}
    source:
      type: object
      oneOf: [{required: [git]}, {required: [chart]}]
      properties: {git: {type: string}, chart: {type: string}}
    window:
      type: object
      x-kubernetes-validations: [{rule: "self.lasts <= duration('24h')"}, {rule: "self.from >= oldSelf.from"}]
      properties: {from: {type: string, format: date-time}, lasts: {type: string, format: duration}}
    resource: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
