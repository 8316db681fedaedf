"""Moves a job's files to a host and back, and keeps credentials and local edits out of that."""
