"""Variants on public charts. CHECKOUTS is a folder with a full clone of each repository, by its name."""
