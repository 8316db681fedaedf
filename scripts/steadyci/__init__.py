"""GitHub Actions for GPU CI."""

__version__ = "1.3.0"
