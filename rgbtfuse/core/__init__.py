"""Errors, settings, whole-file writes and the use of cores."""
