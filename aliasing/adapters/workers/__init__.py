"""Workers and executors."""
