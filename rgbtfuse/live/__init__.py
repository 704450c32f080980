"""The window and the browser view."""
