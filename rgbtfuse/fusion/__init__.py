"""Arrays to a fused array."""
