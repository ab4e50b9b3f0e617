"""The errors that users can fix. The command line prints them without a traceback."""

import os


class SeqtoolsError(Exception):
    """A run cannot go on, for a reason that the message names. Exit code 1."""


class InputError(SeqtoolsError, ValueError):
    """A file or array is unusable. `problem` says what is wrong and, if it can, what to do."""

    def __init__(
        self, path: str | os.PathLike[str] | None, problem: str, *, place: str | None = None
    ) -> None:
        self.path, self.problem, self.place = path, problem, place
        where = ", ".join(str(part) for part in (path, place) if part is not None)
        super().__init__(f"{where}: {problem}" if where else problem)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (None, str(self)), vars(self)


class OptionError(SeqtoolsError, ValueError):
    """Options are out of range or contradict each other. Exit code 2."""
