"""When a whole job may be handed over. Kubernetes still chooses the nodes."""
