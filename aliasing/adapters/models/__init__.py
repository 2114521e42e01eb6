"""Out-of-tree model files, and what they call."""
