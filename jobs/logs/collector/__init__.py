"""Follows every instance's output into the store, whether or not anyone is looking. Part of the watcher."""

from jobs.logs.collector.collector import Collector

__all__ = ["Collector"]
