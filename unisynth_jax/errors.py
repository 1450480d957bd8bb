"""The one exception that bad input raises."""


class UnisynthError(Exception):
    """Something the user can put right. The message is one line: the file, then the cause."""

    def __init__(self, message: str) -> None:
        # File names and library messages may hold line breaks.
        super().__init__(" ".join(message.splitlines()))
