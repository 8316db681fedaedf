"""Tries variants with the real Helm and the real API server."""
