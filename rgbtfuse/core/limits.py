"""Sizes past which input is refused at once."""

MAX_PIXELS = 128_000_000
MAX_SOURCES = 16
