"""Samples what every running instance uses. Part of the watcher."""

from jobs.watcher.sampler.sampler import Sampler

__all__ = ["Sampler"]
