"""How trackers are run and scored: one module for each protocol."""
