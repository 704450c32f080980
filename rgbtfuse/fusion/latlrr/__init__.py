"""The parts of MDLatLRR: projection matrices, patch norms, and the exact and fast fusions."""
