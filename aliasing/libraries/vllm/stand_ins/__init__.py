"""What is served for the names that vLLM no longer has. Each file is loaded once one of its names is asked for."""
