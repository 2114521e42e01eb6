"""Building an engine: its arguments, flags and variables."""
