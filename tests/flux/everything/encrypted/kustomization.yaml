# The test encrypts secret.yaml and generated.env before it commits them.
resources: [secret.yaml]
secretGenerator:
  - name: generated
    envs: [generated.env]
