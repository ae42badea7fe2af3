image: registry:3.0.0

garbageCollection:
  enabled: true

configData:
  version: "0.1"
  http:
    addr: :5000
  storage:
    cache:
      blobdescriptor: inmemory
    filesystem:
      rootdirectory: /var/lib/registry
