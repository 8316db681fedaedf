"""Fetches, renders, installs and upgrades a chart with the real Helm."""
