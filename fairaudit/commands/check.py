"""`fairaudit check`: every reason that a run would stop, all at once."""

from collections.abc import Iterator
from contextlib import contextmanager

from fairaudit.commands.preflight import Preflight, preflight
from fairaudit.commands.run import previous_review
from fairaudit.errors import InputError, Problem
from fairaudit.render.documents import check_report
from fairaudit.spec.schema import Spec


def check_run(spec: Spec, pdf: bool, allow_pickle: bool) -> Preflight:
    problems: list[Problem] = []

    @contextmanager
    def gathered() -> Iterator[None]:
        try:
            yield
        except InputError as error:
            problems.extend(error.problems)

    with gathered():
        found = preflight(spec, allow_pickle)
    with gathered():
        previous_review(spec)
    with gathered():
        check_report(spec, pdf and not problems)  # the user's own problems come before the machine's
    if problems:
        raise InputError(*problems)
    return found
