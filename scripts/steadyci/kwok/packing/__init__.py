"""Reasons about the ways in which pods can lie on nodes, so that no verdict rests on the scheduler's luck."""
