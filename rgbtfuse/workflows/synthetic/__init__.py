"""Seeded RGB-thermal street scenes with ground truth, drawn from nothing."""
