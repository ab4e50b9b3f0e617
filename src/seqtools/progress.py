"""Progress of long steps. Library code reports it; only the command line, on a terminal, draws."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

shown: ContextVar[bool] = ContextVar("shown", default=False)


@contextmanager
def step(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield `advance(amount)`. Steps inside another step are not drawn."""
    if not shown.get():
        yield lambda amount: None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(text_format_no_percentage="{task.completed:,.0f}"),
        progress.TimeElapsedColumn(),
    )
    outer = shown.set(False)
    try:
        with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            # A signal ends the process at once, which would leave the cursor hidden.
            bar.console.show_cursor()
            task = bar.add_task(description, total=total)
            yield lambda amount: bar.advance(task, amount)
    finally:
        shown.reset(outer)
