"""Sweeps: many jobs from one spec, each with other parameters."""
