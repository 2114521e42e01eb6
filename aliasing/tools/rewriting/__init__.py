"""Turns what the analysis found into edits, for ``fix``. Only the spans that change are touched."""
