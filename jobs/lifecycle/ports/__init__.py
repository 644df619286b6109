"""Reaching the ports of a running instance, and stopping the apps that nobody uses."""
