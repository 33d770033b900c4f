"""Writes the study's figures between the markers in its docs page."""

from collections.abc import Iterable, Mapping, Sequence

from benchmarks.validation.tally import Key, Rate

Rates = Mapping[Key, Rate]
FALSE_ALARMS, COVERAGE, POWER = (0.0, 0.05), (0.93, 0.97), 0.95


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _of(rates: Rates, kind: str) -> dict[tuple[str, int], Rate]:
    return {(name, size): rate for (each, name, size), rate in rates.items() if each == kind}


def _mark(rate: Rate, target: tuple[float, float]) -> str:
    verdict = rate.against(*target)
    return verdict if verdict == "met" else f"**{verdict}**"


def _by_size(rates: Rates, kind: str, title: str, target: tuple[float, float]) -> str:
    found = _of(rates, kind)
    sizes = sorted({size for _, size in found})
    lines = {name: {s: r for (n, s), r in found.items() if n == name} for name, _ in found}
    lines["All"] = {s: sum((r for (_, each), r in found.items() if each == s), Rate()) for s in sizes}

    def cell(rate: Rate | None) -> str:
        return "" if rate is None else str(rate) if rate.against(*target) == "met" else f"**{rate}**"

    rows = []
    for name, line in lines.items():
        total = sum(line.values(), Rate())
        rows.append([name, *(cell(line.get(s)) for s in sizes), total.in_full(), _mark(total, target)])
    return _table([title, *(f"{size:,}" for size in sizes), "All sizes", "Target"], rows)


def _power(rates: Rates) -> str:
    rows = [
        [name, f"{size:,}", rate, rate.in_full(), "met" if rate.hits >= POWER * rate.draws else "**too low**"]
        for (name, size), rate in _of(rates, "power").items()
    ]
    return _table(["Planted", "Policies", "Found", "Rate", "Target"], rows)


def _thin(rates: Rates) -> str:
    found = _of(rates, "thin")
    rows = [
        [f"{size:,}", found["open", size], green, "**missed**" if green.hits else "met"]
        for (name, size), green in found.items()
        if name == "green"
    ]
    return _table(["Policies", "All insufficient or not tested", "Any green", "Target"], rows)


def _peer(rates: Rates) -> str:
    kinds = ("peer_overall", "peer_calibration", "peer_parity", "peer_factor", "same_books")
    rows = [
        [name, f"{size:,}", *(rates[kind, name, size] for kind in kinds)]
        for name, size in _of(rates, kinds[0])
    ]
    header = ["Peer: overall", "Peer: calibration", "Peer: price parity", "Peer: any factor"]
    return _table(["Book", "Policies", *header, "fairaudit: any finding"], rows) if rows else "Not run."


def figures(rates: Rates) -> dict[str, str]:
    return {
        "alarms": _by_size(rates, "alarm", "Fair book", FALSE_ALARMS),
        "coverage": _by_size(rates, "coverage", "Interval", COVERAGE),
        "power": _power(rates),
        "thin": _thin(rates),
        "peer": _peer(rates),
    }
