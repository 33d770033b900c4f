"""The statuses of a finding, and the reasons for giving none. templates/words.md.j2 has words for each."""

from enum import StrEnum, auto


class Status(StrEnum):
    """Worst first."""

    red = auto()
    amber = auto()
    insufficient = auto()
    green = auto()
    not_tested = auto()


FLAGGED = (Status.red, Status.amber)
RANK = {status: k for k, status in enumerate(Status)}  # the worst is lowest


class Reason(StrEnum):
    """Why a check could not run, or could not be cleared."""

    not_run = auto()
    no_attributes = auto()
    no_area = auto()

    set_aside = auto()
    unknown_attribute = auto()
    unknown_tenure = auto()

    no_claims = auto()
    few_claims = auto()
    no_distinct_cost = auto()
    no_premium = auto()
    noisy_cost = auto()

    no_factors = auto()
    poor_surrogate = auto()
    missing_input = auto()

    rated = auto()
    not_identified = auto()
    no_identified_attribute = auto()
    many_combinations = auto()
    price_predicts_group = auto()

    blind_model = auto()
    column_not_flipped = auto()
    column_follows = auto()

    one_attribute = auto()
    no_red_factor = auto()
    all_red = auto()
    nothing_to_correct = auto()
    no_candidates = auto()

    no_renewal = auto()
    no_new_business = auto()
    no_enbp = auto()


UNSEEN = (Reason.set_aside, Reason.unknown_attribute, Reason.unknown_tenure)
