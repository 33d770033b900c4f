"""The codes of `conclusions` and `actions`. Each has a macro of its name under templates/words/."""

from enum import StrEnum, auto


class Conclusion(StrEnum):
    flags = auto()
    no_flag = auto()

    gap = auto()
    gap_within = auto()
    gap_unsettled = auto()
    gap_permitted = auto()
    gap_of_marker = auto()
    groups_too_small = auto()

    equal_cost_gap = auto()
    claims_in_line = auto()
    claims_uncertain = auto()
    claims_beyond_price = auto()
    claims_short_of_price = auto()
    risk_not_tested = auto()
    gap_beyond_claims = auto()

    factors_carry = auto()
    factors_carry_with_offset = auto()
    factors_carry_together = auto()
    factors_carry_little = auto()
    permitted_factor_carries = auto()
    period_carries = auto()
    premium_factors_carry = auto()

    attribute_used = auto()
    direct_use = auto()
    segment_loaded = auto()
    loading = auto()
    step_adds_gap = auto()
    claims_out_of_line = auto()
    renewal_gap = auto()
    enbp_breaches = auto()
    no_enbp_breach = auto()
    flagged = auto()

    poor_surrogate = auto()
    set_aside = auto()
    unknown_attribute = auto()
    unknown_tenure = auto()

    no_correction_supported = auto()
    proxy_effect = auto()
    no_other_price = auto()
    keep_price = auto()
    pick_narrows_gap = auto()
    accuracy_changes = auto()
    accuracy_holds = auto()
    money_moves = auto()
    pick_miscalibrates = auto()
    pick_needs_attribute = auto()


class Action(StrEnum):
    remove_attribute = auto()
    remove_or_justify_attribute = auto()
    trace_attribute = auto()
    trace_segment = auto()
    review_breaches = auto()
    explain_renewal_gap = auto()
    explain_renewal_disparity = auto()
    find_loading = auto()
    justify_loading = auto()

    justify_factor = auto()
    record_factor = auto()
    carry_out_factor_action = auto()
    review_justification = auto()

    decide_proxy_effect = auto()
    explain_claims = auto()
    review_unfounded_gap = auto()
    justify_gap = auto()
    record_risk = auto()
    investigate = auto()

    confirm_permitted = auto()
    fill_in_rows = auto()
    gather_data = auto()
    set_weights = auto()
    adopt_thresholds = auto()
    state_lawful_basis = auto()
