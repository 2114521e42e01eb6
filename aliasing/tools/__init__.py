"""The commands. Each returns 0 if all is well and 1 for findings, or raises CommandError."""


class CommandError(Exception):
    """The command could not do its job. The message is one line that says why."""
