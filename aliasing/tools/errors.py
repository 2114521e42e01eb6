"""What the commands and the survey raise."""


class CommandError(Exception):
    """The command could not do its job. The message is one line that says why."""
