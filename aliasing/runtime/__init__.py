"""What runs in a user's process: activation, who is asking, each package's release, notices and the report."""
