"""The checks: pure functions from workloads and pools to findings. `judge` has their table."""
