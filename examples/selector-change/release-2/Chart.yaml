apiVersion: v2
name: shop
description: A server, an operator and a node agent that share the name and instance labels.
version: 2.0.0
appVersion: "1.0"
