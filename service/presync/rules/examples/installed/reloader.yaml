apiVersion: apps/v1
kind: Deployment
metadata: {name: reloader, namespace: kube-system}
spec:
  selector: {matchLabels: {app: reloader}}
  template:
    metadata: {labels: {app: reloader}}
    spec:
      containers: [{name: reloader, image: "stakater/reloader:v1.4.21"}]
