"""The survey's one exception."""


class SurveyError(Exception):
    """The job cannot be done. The message is one line that says why."""
