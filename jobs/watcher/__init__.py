"""One asyncio process that follows every pool. It changes no job's state: it only kicks the reconciler."""
