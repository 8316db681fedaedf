"""Reads a chart's templates without running them: which values they use, how, and under what conditions."""
