"""From what a user typed or imported to a job in the queue."""
