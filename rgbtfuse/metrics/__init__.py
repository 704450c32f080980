"""Arrays to quality scores."""
