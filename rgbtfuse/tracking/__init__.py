"""Frame pairs to boxes."""
