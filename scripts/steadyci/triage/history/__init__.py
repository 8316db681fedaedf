"""Fetches failed jobs, and finds what failed in each and what other runs say about that."""
