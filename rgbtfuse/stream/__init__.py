"""Two sources to fused frames: pairing, alignment and the `Fuser`."""
