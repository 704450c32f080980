"""Duet, the tracker that reads the visible and the thermal frame side by side."""
