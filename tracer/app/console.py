"""What the commands print: results on standard output, everything else on standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box, progress
from rich.console import Console
from rich.table import Table


def plain(text: object) -> str:
    """`text` with control characters spelled out, since names from files must not steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def say(message: object) -> None:
    print(plain(message), file=sys.stderr, flush=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    """Prints a result. Columns after the first `text_columns` hold numbers."""
    grid = Table(*headings, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in grid.columns[text_columns:]:
        column.justify = "right"
    for row in rows:
        grid.add_row(*map(plain, row))
    width = None if sys.stdout.isatty() else 1000  # a pipe gets whole lines
    Console(markup=False, emoji=False, highlight=False, width=width).print(grid)


@contextmanager
def progress_bar(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """Shows a bar. Call what it yields with how much of `total` is done."""
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with progress.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(plain(label), total=total)
        yield lambda done: bar.update(task, completed=done)
