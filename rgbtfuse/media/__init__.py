"""Files, videos, cameras and URLs to frames, and back."""
