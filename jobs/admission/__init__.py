"""Decides when a whole job may start. Kubernetes still chooses the nodes."""
