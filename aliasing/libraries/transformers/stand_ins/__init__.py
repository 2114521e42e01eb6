"""What is served for the names that transformers no longer has."""
