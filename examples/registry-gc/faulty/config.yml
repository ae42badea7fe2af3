version: 0.1
http:
  addr: :5000
storage:
  filesystem:
    rootdirectory: /var/lib/registry
  delete:
    enabled: true
  # The server remembers blobs that the nightly collection has since deleted.
  cache:
    blobdescriptor: inmemory
