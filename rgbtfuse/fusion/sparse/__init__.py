"""Sparse coding and dictionary learning, for IDLE."""
