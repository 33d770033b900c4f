"""Everything that is declared must have words, or it would be missing from the pack with no error."""

from collections.abc import Iterable

from jinja2 import Environment

from fairaudit.results.checks import CHECKS, STAGES
from fairaudit.results.codes import Reason, Status
from fairaudit.results.corrections import CORRECTIONS
from fairaudit.results.declared import Undeclared


def require_words(sandbox: Environment) -> None:
    """A conclusion or an action needs no guard here, since calling a macro that is missing raises."""
    words = sandbox.get_template("words.md.j2").module
    needed: dict[str, Iterable[str]] = {
        "statuses": Status,
        "reasons": Reason,
        "checks": (*CHECKS, *STAGES),
        "thresholds": (check.threshold for check in CHECKS.values() if check.threshold),
        "methods": CORRECTIONS,
        "what_it_does": CORRECTIONS,
    }
    for kind, names in needed.items():
        if missing := [str(name) for name in names if name not in getattr(words, kind)]:
            raise Undeclared(f"`{kind}` in words.md.j2 has nothing for {', '.join(missing)}")
