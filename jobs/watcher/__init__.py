"""One asyncio process that follows every pool. It changes no job's state, and only enqueues jobs."""
