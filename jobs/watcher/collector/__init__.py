"""Follows every instance's output into the store, whether or not anyone is looking. Part of the watcher."""

from jobs.watcher.collector.collector import Collector

__all__ = ["Collector"]
