"""The package's exceptions, and the causes that they quote."""


class UsageError(ValueError):
    """A bad option, claim, target or file. The front ends print one line and exit with 2."""


def format_exception(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:500]


class DataError(UsageError):
    """A refusal that quotes the user's table. A confidential audit shows only `summary`."""

    def __init__(self, summary: str, quotation: str) -> None:
        super().__init__(summary, quotation)
        self.summary = summary

    def __str__(self) -> str:
        return ": ".join(self.args)


class HarnessError(Exception):
    """An exception in the explainer's process that the explainer did not raise."""
