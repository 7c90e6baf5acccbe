"""Follows a job on standard error until it ends."""

import time
from collections.abc import Callable

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from editor.progress import silent
from ledger.models import Job
from ledger.templatetags.figures import time_left


def watch(job: Job, meanwhile: Callable[[], None] = silent) -> None:
    console = Console(stderr=True, highlight=False, markup=False)
    columns = (TextColumn("{task.description}"), BarColumn(), TaskProgressColumn())
    left = TextColumn("{task.fields[left]}")
    with Progress(
        *columns, left, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        row, shown = bar.add_task("", total=1, left=""), ""
        while job.is_open:
            stage = job.stage or "Waiting for a worker"
            bar.update(
                row, description=stage, completed=job.progress, left=time_left(job.seconds_left)
            )
            if stage != shown and not console.is_terminal:
                console.print(f"{job.task}: {stage}")
            shown = stage
            time.sleep(0.2)
            meanwhile()
            job.refresh_from_db()
