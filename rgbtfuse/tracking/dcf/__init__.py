"""Discriminative correlation filters: one core, and LADCF and GFS-DCF on it."""
