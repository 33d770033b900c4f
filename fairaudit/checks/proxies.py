"""Which factors stand in for an attribute, and how much of the price gap each one carries."""

from collections.abc import Iterator, Mapping

import numpy as np

from fairaudit.checks.book import AuditedBook
from fairaudit.experience.groups import Groups
from fairaudit.experience.prices import Price
from fairaudit.fitting.attribution import Explanation
from fairaudit.fitting.design import Design
from fairaudit.fitting.gap_split import Split, split_gap, split_table
from fairaudit.fitting.propensity import Predictability, targets
from fairaudit.results.codes import Reason
from fairaudit.results.records import Evidence, NotTested, gather, table, untested
from fairaudit.stats.arrays import Floats
from fairaudit.stats.association import mutual_information, screen, shap_score
from fairaudit.stats.estimate import Estimate

SCORE_ROWS = 20_000
PAIRS_SHOWN = 10


def why_not(book: AuditedBook) -> Iterator[NotTested]:
    for groups in book.attributes:
        if not set(book.design.codes) - {groups.name}:
            yield NotTested("joint", Reason.no_factors, groups.name)


def proxies(
    book: AuditedBook, explanation: Explanation, predictability: Mapping[str, Predictability]
) -> Evidence:
    design, price, skipped = book.design, book.audited, {each.attribute: each for each in why_not(book)}
    facts = {
        "fidelity": explanation.fidelity,
        "shap_rows": len(explanation.rows),
        "direct": list(explanation.direct),
    }
    parts = [Evidence(facts={"explanation": facts}), untested(*skipped.values())]
    for groups in book.attributes:
        split = split_gap(design, groups, price.values, explanation)
        parts.append(Evidence({"gap_split": split_table(design, groups, split)}))
        if groups.name not in skipped:
            parts.append(_factors(design, groups, split, explanation, predictability.get(groups.name)))
            parts.append(_joint(groups, price, split, predictability.get(groups.name)))
    return gather(parts)


def _largest(groups: Groups, impact: Floats) -> int:
    """The judged group with the largest impact; with none, the reference, whose figures are nil."""
    size = np.where(groups.compared, np.nan_to_num(abs(impact)), -1)
    return int(size.argmax()) if groups.compared.any() else groups.attribute.reference


def _shap_scores(design: Design, groups: Groups, names: list[str], explanation: Explanation) -> Estimate:
    attribute, rows, weight = groups.attribute, explanation.rows, explanation.weight
    if not len(rows):
        rows, weight = np.arange(design.rows), design.weight
    known = np.flatnonzero(attribute.codes[rows] != attribute.unknown)
    # Any run of the sample is thinned evenly, which keeps its strata.
    known = known[:: max(len(known) // SCORE_ROWS, 1)]
    contributions = np.array([explanation.contribution(name, rows)[known] for name in names])
    nominal = attribute.values is None and attribute.size - (attribute.unknown is not None) > 2
    against = (attribute.codes if attribute.values is None else attribute.values)[rows[known]]
    return shap_score(contributions, against, nominal, weight[known], groups.block[rows[known]])


def association(
    design: Design, groups: Groups, names: list[str]
) -> tuple[Estimate, Estimate, Floats, Floats]:
    """R², mutual information, partial correlation, and the R² of each pair added together."""
    codes, shapes = [design.codes[n][: design.rows] for n in names], [design.shapes[n] for n in names]
    wanted, weight = targets(groups.attribute, design.weight)
    block, group = groups.block[: design.rows], groups.codes[: design.rows]
    r2, partial, together = screen(codes, shapes, wanted, weight, design.unit, block)
    known = slice(None) if groups.attribute.unknown is None else np.flatnonzero(weight)
    sample = [c[known] for c in codes], [size for size, _ in shapes], group[known], weight[known]
    return r2, mutual_information(*sample, design.unit[known], block[known]), partial, together


def _factors(
    design: Design, groups: Groups, split: Split, explanation: Explanation, found: Predictability | None
) -> Evidence:
    names = [name for name in design.codes if name != groups.name]
    r2, information, partial, together = association(design, groups, names)
    scores = _shap_scores(design, groups, names, explanation)
    parts, impacts = [], [split.impact[split.names.index(name)] for name in names]
    for j, (name, impact) in enumerate(zip(names, impacts, strict=True)):
        g, money = _largest(groups, impact.value), impact.value * split.money
        measures = {"r2": r2[j], "mutual_information": information[j], "shap_score": scores[j]}
        row = table(
            attribute=groups.name,
            factor=name,
            **{
                column: v
                for measure, figure in measures.items()
                for column, v in figure.columns(measure).items()
            },
            partial_correlation=partial[j],
            **impact[g].columns("price_impact"),
            money=money[g],
            group=groups.attribute.labels[g],
            group_share=groups.shares[g] if groups.shown[g] else np.nan,
        )
        check = groups.measurement("factor", name, groups.compared, impact, money=money, association=measures)
        parts.append(Evidence({"proxies": row}, checks=(check,)))
    gains = np.zeros_like(together)
    if found:
        places = [names.index(name) for name in found.propensity.factors]
        gains[np.ix_(places, places)] = found.gains
    pairs = np.triu_indices(len(names), 1)
    # A pair is strong for what it adds to its better half; otherwise the best factor would fill the list.
    alone = together.diagonal()
    better = np.maximum(r2.value, r2.value[:, None])
    # A cross of merged levels can seem to add what the factors' own levels already hold.
    room = (found.r2.value[0] if found and found.propensity.factors == tuple(names) else 1) - better
    added = np.maximum(np.fmin(together + gains - np.maximum(alone, alone[:, None]), room), 0)[pairs]
    for k in np.argsort(-added, kind="stable")[:PAIRS_SHOWN]:
        a, b = int(pairs[0][k]), int(pairs[1][k])
        both = impacts[a].value + impacts[b].value
        g = _largest(groups, both)
        row = table(
            attribute=groups.name,
            factor=names[a],
            other_factor=names[b],
            r2=better[a, b] + added[k],
            added_r2=added[k],
            interaction_r2=min(gains[a, b], added[k]),
            price_impact=both[g],
            group=groups.attribute.labels[g],
        )
        parts.append(Evidence({"proxy_pairs": row}))
    return gather(parts)


def _joint(groups: Groups, price: Price, split: Split, found: Predictability | None) -> Evidence:
    g, money = _largest(groups, split.joint.value), split.joint.value * split.money
    row = table(
        attribute=groups.name,
        **(found.r2 if found else Estimate(*np.full((4, 1), np.nan))).columns("r2"),
        **split.joint[g].columns("price_impact"),
        money=money[g],
        group=groups.attribute.labels[g],
    )
    check = groups.measurement("joint", price.name, groups.compared, split.joint, money=money)
    return Evidence({"joint_proxies": row}, checks=(check,))
