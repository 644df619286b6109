"""The namespaces that grants name. One that is broken holds up only the workspaces that use it."""
