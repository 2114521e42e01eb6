"""Old flags, variables and metric names in the files that start and watch a server."""
