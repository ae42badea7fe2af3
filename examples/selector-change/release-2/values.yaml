image: shop:1.0

server:
  # Deployment or StatefulSet
  kind: Deployment
  replicas: 2
