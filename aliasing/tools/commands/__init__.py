"""One file for each command. Each returns 0 if all is well and 1 for findings, or raises CommandError."""
