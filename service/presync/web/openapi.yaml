openapi: 3.1.0
info:
  title: presync
  summary: Says, before Argo CD or Flux syncs, whether the sync will fail or quietly break something.
security:
  - bearer: []
paths:
  /v1/checks:
    post:
      operationId: createCheck
      summary: Check one revision of an app
      description: Answers 200 with the verdict, whatever it decides. It does not set the app's latest decision.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ManifestsCheck"}
            example:
              app: shop
              namespace: prod
              manifests: "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}"
          multipart/form-data:
            schema:
              type: object
              additionalProperties: false
              required: [request, source]
              properties:
                request: {$ref: "#/components/schemas/SourceCheck"}
                source:
                  description: A tar.gz of a chart, a kustomization or a directory of manifests.
                  type: string
                  format: binary
            encoding:
              request: {contentType: application/json}
              source: {contentType: application/gzip}
      responses:
        "200":
          description: The verdict.
          headers:
            Presync-History:
              description: Whether the verdict is in the database, on this replica's disk, or nowhere.
              required: true
              schema: {type: string, enum: [stored, spooled, unsaved]}
            Content-Location:
              description: The verdict in the history, unless it is unsaved.
              schema: {type: string}
            Link:
              description: The verdict's page, unless it is unsaved.
              schema: {type: string}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Verdict"}
          links:
            history:
              operationId: getVerdict
              parameters: {id: "$response.body#/id"}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "408": {$ref: "#/components/responses/Problem", description: The request arrived too slowly.}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/Problem", description: The body is neither JSON nor multipart.}
        "422": {$ref: "#/components/responses/Problem", description: "A field is wrong, or the source is past a limit."}
        "429": {$ref: "#/components/responses/Busy"}
        "507": {$ref: "#/components/responses/Problem", description: There is no scratch space for the upload.}
  /v1/verdicts:
    get:
      operationId: listVerdicts
      summary: List verdicts, newest first
      parameters: &filters
        - {name: app, in: query, schema: {type: string}}
        - &search {name: search, in: query, description: "A part of the app's name, in any case.", schema: {type: string}}
        - {name: namespace, in: query, schema: {type: string}}
        - {name: cluster, in: query, schema: {type: string}}
        - {name: revision, in: query, schema: {type: string}}
        - {name: engine, in: query, schema: {$ref: "#/components/schemas/Engine"}}
        - {name: decision, in: query, schema: {$ref: "#/components/schemas/Decision"}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 200, default: 50}}
        - {name: cursor, in: query, description: The `next` of the page before., schema: {type: string}}
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Verdict"}}
                  next: {type: [string, "null"], description: "The cursor of the next page, if there is one."}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "422": {$ref: "#/components/responses/Invalid"}
        "503": {$ref: "#/components/responses/NoHistory"}
  /v1/verdicts/{id}:
    get:
      operationId: getVerdict
      summary: Get one verdict
      parameters: &id
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The verdict.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Verdict"}
        "500": {$ref: "#/components/responses/Problem", description: The stored verdict is damaged.}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/NoHistory"}
  /v1/apps:
    get:
      operationId: listApps
      summary: List the apps that an engine has asked about, held ones first
      responses:
        "200":
          description: Each app's latest decision.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/App"}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /v1/apps/{engine}/{app}:
    delete:
      operationId: forgetApp
      summary: Forget the latest decision of an app that no longer exists
      parameters:
        - {name: engine, in: path, required: true, schema: {$ref: "#/components/schemas/Engine"}}
        - {name: app, in: path, required: true, schema: {type: string}}
      responses:
        "204": {description: The app is off the list and out of the metrics. Its verdicts stay.}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/NoHistory"}
  /v1/argocd/admit/{key}:
    post:
      operationId: admitArgocdSync
      summary: Answer the API server's review of a sync, or of a deletion by an ApplicationSet
      security: []
      parameters:
        - {name: key, in: path, required: true, description: The admission key., schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema: &review
              description: An AdmissionReview of admission.k8s.io/v1.
              type: object
      responses:
        "200":
          description: The review's response.
          content:
            application/json:
              schema: *review
        "400": {$ref: "#/components/responses/Malformed"}
        "404": {$ref: "#/components/responses/Problem", description: "The key is wrong, or admission is off."}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
  /v1/argocd/preview:
    post:
      operationId: previewArgocdSync
      summary: Get the verdict on an Application at any revision, outside a sync
      description: It does not set the app's latest decision.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/PreviewRequest"}
      responses:
        "200": {$ref: "#/components/responses/GateVerdict"}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
        "429": {$ref: "#/components/responses/Busy"}
  /v1/argocd/hook:
    post:
      operationId: askAsArgocdHook
      summary: Get the verdict on the sync that Argo CD is running now
      security: [{hook: []}, {bearer: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/HookRequest"}
      responses:
        "200": {$ref: "#/components/responses/GateVerdict"}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
        "429": {$ref: "#/components/responses/Busy"}
  /v1/argocd/generate:
    post:
      operationId: askAsArgocdPlugin
      summary: Get an early verdict on what the plugin has rendered
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/GenerateRequest"}
      responses:
        "200": {$ref: "#/components/responses/GateVerdict"}
        "204": {description: There is no such Application yet.}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
        "429": {$ref: "#/components/responses/Busy"}
  /v1/flux/events:
    post:
      operationId: receiveFluxEvent
      summary: Wake presync with an event from Flux's notification-controller
      security: [{signature: []}, {bearer: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [involvedObject]
              properties:
                involvedObject:
                  type: object
                  required: [kind, namespace, name]
                  properties: {kind: {type: string}, namespace: {type: string}, name: {type: string}}
      responses:
        "202":
          description: The event is only a hint. presync reads the source from the cluster.
          content:
            application/json:
              schema:
                type: object
                required: [accepted]
                properties:
                  accepted: {type: boolean, description: False for an event that calls for no check.}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
        "429": {$ref: "#/components/responses/Busy"}
  /:
    get:
      operationId: appsPage
      summary: A page of apps with their latest decision
      security: &people [{bearer: []}, {browser: []}]
      parameters: [*search]
      responses:
        "200": {$ref: "#/components/responses/Page"}
        default: {$ref: "#/components/responses/PageProblem"}
  /verdicts:
    get:
      operationId: historyPage
      summary: A page of verdicts, newest first
      security: *people
      parameters: *filters
      responses:
        "200": {$ref: "#/components/responses/Page"}
        default: {$ref: "#/components/responses/PageProblem"}
  /verdicts/{id}:
    get:
      operationId: verdictPage
      summary: The page of one verdict
      security: *people
      parameters: *id
      responses:
        "200": {$ref: "#/components/responses/Page"}
        default: {$ref: "#/components/responses/PageProblem"}
  /healthz:
    get:
      operationId: healthz
      summary: Whether the process answers
      security: []
      responses:
        "200": {$ref: "#/components/responses/Status"}
  /readyz:
    get:
      operationId: readyz
      summary: Whether this replica takes requests
      security: []
      responses:
        "200": {$ref: "#/components/responses/Status"}
        "503": {$ref: "#/components/responses/Problem", description: It is shutting down.}
  /metrics:
    get:
      operationId: metrics
      summary: Prometheus metrics
      description: Once the config has limited tokens, the series that name apps need a token.
      security: [{}, {bearer: []}]
      responses:
        "200":
          description: The text exposition format.
          content:
            text/plain: {schema: {type: string}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /openapi.json:
    get:
      operationId: openapi
      summary: This document
      security: []
      responses:
        "200":
          description: OpenAPI 3.1.
          content:
            application/json: {schema: {type: object}}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer, description: "`PRESYNC_TOKEN`, or a token from the config."}
    browser: {type: http, scheme: basic, description: "Any user name, with a token as the password."}
    hook: {type: http, scheme: bearer, description: A service-account token for the audience `presync`.}
    signature:
      type: apiKey
      in: header
      name: X-Signature
      description: "`sha256=` and the HMAC of the body under `PRESYNC_FLUX_HMAC_KEY`, in hexadecimal."
  responses:
    Problem:
      description: The request failed.
      content: &problem
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    Malformed: {description: The body cannot be parsed., content: *problem}
    Invalid: {description: A field or a parameter is wrong., content: *problem}
    Unauthorized: {description: The credential is missing or wrong., content: *problem}
    Forbidden: {description: "The token does not cover this route, cluster or namespace.", content: *problem}
    NotFound: {description: There is none that the token may see., content: *problem}
    TooLarge: {description: The body is past the limit., content: *problem}
    Busy:
      description: As many checks are running as may.
      headers: &retry
        Retry-After: {required: true, schema: {type: integer}}
      content: *problem
    NoHistory: {description: The database does not answer., headers: *retry, content: *problem}
    GateVerdict:
      description: The verdict, and what the gate makes of it.
      content:
        application/json:
          schema:
            allOf: [{$ref: "#/components/schemas/Verdict"}]
            required: [gate]
            properties:
              gate:
                type: object
                required: [holds, link, exempt]
                properties: {holds: {type: boolean}, link: {type: string}, exempt: {type: boolean}}
    Page:
      description: HTML for people.
      content:
        text/html: {schema: {type: string}}
    PageProblem:
      description: A page for a client that asks for HTML, and otherwise a problem document.
      content:
        <<: *problem
        text/html: {schema: {type: string}}
    Status:
      description: It does.
      content:
        application/json:
          schema:
            type: object
            required: [status]
            properties:
              status: {const: ok}
              history: {type: string, enum: [up, down]}
  schemas:
    Problem:
      description: RFC 9457.
      type: object
      required: [type, title, status, detail]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
        errors:
          type: array
          items:
            type: object
            required: [field, detail]
            properties: {field: {type: string}, detail: {type: string}}
    Engine: {type: string, enum: [api, argocd, flux]}
    Decision: {type: string, enum: [allow, warn, block, error]}
    App:
      type: object
      required: [app, engine, cluster, namespace, revision, decision, rules, overridden, verdict, decidedAt, heldSince]
      properties:
        app: {type: string}
        engine: {$ref: "#/components/schemas/Engine"}
        cluster: {type: string}
        namespace: {type: string}
        revision: {type: string}
        decision: {$ref: "#/components/schemas/Decision"}
        rules: {type: array, items: {type: string}, description: The rules of the worst findings.}
        overridden: {type: boolean}
        verdict: {type: string, description: The id of the latest verdict.}
        decidedAt: {type: string, format: date-time}
        heldSince: {type: [string, "null"], format: date-time}
    Verdict:
      type: object
      required: [schemaVersion, id, app, revision, decision, findings, unchecked]
      properties:
        schemaVersion: {const: 1}
        id: {type: string}
        app: {type: string}
        revision: {type: string}
        decision: {$ref: "#/components/schemas/Decision"}
        engine: {$ref: "#/components/schemas/Engine"}
        cluster: {type: string}
        namespace: {type: string}
        createdAt: {type: string, format: date-time}
        actions:
          description: How many objects the sync will create, update, recreate, prune and leave.
          type: object
          additionalProperties: {type: integer}
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
        unchecked:
          type: array
          items:
            type: object
            required: [object, reason]
            properties:
              object: {$ref: "#/components/schemas/ObjectReference"}
              reason: {type: string}
              warns: {type: boolean, description: It makes the decision at least `warn`.}
        plan:
          description: The change set. Values are masked and cut to size.
          type: array
          items:
            type: object
            required: [object, action, changes, restarts]
            properties:
              object: {$ref: "#/components/schemas/ObjectReference"}
              action: {enum: [create, update, recreate, prune]}
              changes:
                type: array
                items:
                  type: object
                  required: [field, old, new]
                  properties: {field: {type: string}, old: {}, new: {}}
              restarts: {type: integer, description: How many running Pods go.}
              omitted: {type: integer, description: How many more fields change than there was room for.}
        error:
          description: Why there is no render or no state.
          type: object
          required: [message]
          properties:
            message: {type: string}
            file: {type: [string, "null"]}
            line: {type: [integer, "null"]}
        override:
          description: An operator let this revision through.
          type: object
          required: [revision, reason]
          properties: {revision: {type: string}, reason: {type: string}}
    Finding:
      type: object
      required: [rule, severity, object, field, message, remedy]
      properties:
        rule: {type: string}
        severity: {type: string, enum: [block, warn, note]}
        object: {$ref: "#/components/schemas/ObjectReference"}
        field: {type: string}
        message: {type: string}
        changes:
          type: array
          items:
            type: object
            required: [field, old, new]
            properties:
              field: {type: string}
              old: {description: Null where the field is absent.}
              new: {description: Null where the field is absent.}
        notes: {type: array, items: {type: string}}
        location: {type: string, description: "`file` or `file:line` in the source."}
        waived: {type: string, description: Why the finding was lowered to a note.}
        objects:
          type: array
          description: All the objects that share the cause, with `object` first. Empty where there is only that one.
          items:
            type: object
            required: [object, message, field, location]
            properties:
              object: {$ref: "#/components/schemas/ObjectReference"}
              message: {type: string}
              field: {type: string}
              location: {type: string}
        remedy:
          type: [object, "null"]
          required: [summary, disruption, commands, after]
          properties:
            summary: {type: string}
            disruption: {type: string, enum: [none, rolling-restart, downtime, data-loss]}
            commands: {$ref: "#/components/schemas/Commands", description: To run in order before the sync.}
            after: {$ref: "#/components/schemas/Commands", description: To run after the sync.}
    Commands:
      type: array
      items: {type: array, items: {type: string}}
    ObjectReference:
      description: Empty for the app as a whole. With an empty name, a whole kind.
      type: object
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        namespace: {type: string}
        name: {type: string}
