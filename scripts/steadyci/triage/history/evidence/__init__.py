"""Picks the other runs and jobs that a failed job is compared with."""
