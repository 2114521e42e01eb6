"""The command line as a function, for programs that run a command in their own process."""

from aliasing.tools.cli import main

__all__ = ["main"]
