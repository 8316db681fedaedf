"""Node profiles, what each cloud and NVIDIA's software do to them, and the node pools that result."""
