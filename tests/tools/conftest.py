from tests.support.commands import commands  # noqa: F401
