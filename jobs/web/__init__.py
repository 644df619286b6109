"""Every page, API route and WebSocket of jobs."""
