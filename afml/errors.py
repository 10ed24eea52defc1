"""The errors that users are meant to see. Anything else that is raised is a bug."""

from afml.secrets import scrub


class AfmlError(Exception):
    """A mistake or an outside failure. The message is one line, with the cause and the fix."""

    def __init__(self, message: str) -> None:
        super().__init__(scrub(message))


class Unfinished(AfmlError):
    """A run has stored its results, but some of its calls failed. Other runs can still go ahead."""
