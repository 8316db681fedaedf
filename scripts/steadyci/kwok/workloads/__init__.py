"""Turns objects into Workloads, operators' kinds included. Nothing here sends a request."""
