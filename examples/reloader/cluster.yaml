# The Reloader that the two charts count on. Give it to --against, beside the release in use.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reloader
  namespace: reloader
  labels:
    app.kubernetes.io/name: reloader
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: reloader
  template:
    metadata:
      labels:
        app.kubernetes.io/name: reloader
    spec:
      containers:
        - name: reloader
          image: stakater/reloader:v1.4.21
          args: [--reload-strategy=annotations]
