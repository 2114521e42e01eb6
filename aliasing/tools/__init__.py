"""The commands, and the work behind each. Nothing here is loaded by a program that only uses aliasing."""
