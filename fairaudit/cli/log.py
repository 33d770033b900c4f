"""Standard error: progress, warnings and failures, as text or as JSON lines. And the exit statuses."""

import json
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

import typer

from fairaudit.errors import InputError, MachineError

FAULT, BAD_INPUT, TRIPPED = 1, 2, 3
STEPS = {
    "start": "Starting",
    "inputs": "Hashing the inputs",
    "load": "Reading the book",
    "models": "Scoring the models",
    "outcomes": "Comparing groups",
    "explanation": "Explaining the price",
    "propensity": "Predicting each attribute from the factors",
    "proxies": "Looking for proxies",
    "sensitivity": "Measuring sensitivity",
    "renewal": "Checking renewal prices",
    "correction": "Correcting the price",
    "pareto": "Searching the blends",
    "stability": "Testing the pick",
    "second_audit": "Auditing the corrections",
    "tables": "Writing the tables",
    "documents": "Writing the report",
    "pdf": "Laying out the PDF",
    "export": "Writing the export",
    "prices": "Writing the prices",
}


@dataclass(frozen=True)
class Log:
    as_json: bool = False

    def event(self, event: str, text: str | None = None, level: str = "info", **fields: object) -> None:
        """An event with no text is for the JSON log alone."""
        if self.as_json:
            time = datetime.now(UTC).isoformat(timespec="milliseconds")
            message = {"message": text} if text else {}
            text = json.dumps({"time": time, "level": level, "event": event, **message, **fields})
        if text:
            typer.echo(text, err=True)

    @contextmanager
    def progress(self) -> Iterator[Callable[[str], None]]:
        """A function to call as each step starts. Only a terminal or a JSON log hears of them."""
        if self.as_json or not sys.stderr.isatty():
            yield lambda step: self.event("step", step=step)
            return
        from rich.console import Console
        from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

        columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("", total=None)
            yield lambda step: bar.update(task, description=STEPS.get(step, step))

    @contextmanager
    def exit_status(self) -> Iterator[None]:
        """Turns each kind of failure into its message and its status."""
        try:
            yield
        except typer.Exit:
            raise
        except InputError as error:
            for problem in error.problems:
                self.event("problem", str(problem), "error", **problem._asdict())
            raise typer.Exit(BAD_INPUT) from None
        except (MachineError, OSError, MemoryError) as error:
            self.event("fault", _machine_fault(error), "error")
            raise typer.Exit(FAULT) from None
        except Exception:  # noqa: BLE001 - the last resort, so that a JSON log stays JSON
            text = f"{traceback.format_exc()}This is a fault in fairaudit. Please report it."
            self.event("fault", text, "error")
            raise typer.Exit(FAULT) from None


def _machine_fault(error: Exception) -> str:
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror or error}. Check the path, its permissions and the disk's free space."
    if isinstance(error, MemoryError):
        return "The machine ran out of memory. Use a larger one, or audit fewer factors."
    return str(error)
