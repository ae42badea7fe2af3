apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: worker
      labels: {team: overwritten}
    spec:
      replicas: "${replicas}"
      selector:
        matchLabels: {app: worker}
      template:
        metadata:
          labels: {app: worker}
        spec:
          containers:
            - name: worker
              image: worker:1.0
              ports: [{containerPort: 80}]
    status: {replicas: 3}
  - apiVersion: v1
    kind: Secret
    metadata:
      name: worker
    stringData: {region: "${region}"}
