"""Finds what a repository deploys, and works out a kwok-test step that will run for each."""
