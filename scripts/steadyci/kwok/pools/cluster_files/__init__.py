"""Reads the files in which users describe their clusters, and makes node pools of them."""
