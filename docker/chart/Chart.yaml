apiVersion: v2
name: trainshed
description: A web console for distributed training on Kubernetes
version: 0.1.0
appVersion: 0.1.0.dev0
