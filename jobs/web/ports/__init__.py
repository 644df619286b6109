"""Serves the pages of instances, each port under a host name of its own. docs/ports.md has the rules."""
