"""A bar with the time left."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

SECONDS_BETWEEN_DRAWINGS = 0.5


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """Gives a function of the share done and a label. It has no thread, which would disturb timings."""
    with Progress(console=Console(stderr=True), auto_refresh=False, transient=True) as progress:
        bar, drawn = progress.add_task("", total=1), 0.0

        def show(share: float, label: str) -> None:
            nonlocal drawn
            if time.monotonic() > drawn + SECONDS_BETWEEN_DRAWINGS:
                drawn = time.monotonic()
                progress.update(bar, completed=share, description=label.replace("[", r"\["), refresh=True)

        yield show
