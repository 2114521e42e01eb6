"""The text of the files that ``stubs`` writes."""
