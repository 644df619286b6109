"""What tests and benchmarks use to run a real console, browser and cluster."""
