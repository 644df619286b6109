"""Specs for apps that start from other jobs: a notebook like a job, and a TensorBoard on jobs' output."""
