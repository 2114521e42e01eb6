"""The one reader of Python source, for the survey and for the checker. It parses, and never runs."""
