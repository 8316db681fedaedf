"""What a change touched, and which recipes it reaches."""
