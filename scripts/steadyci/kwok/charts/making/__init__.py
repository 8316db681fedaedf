"""Makes up the values that reach a chart's blocks. Nothing here runs Helm."""
