# The words for columns and groups, where the spec gives no `label`, `group_labels` or `labels`.
labels:
  minority_share: Area ethnicity
  charged_premium: Charged premium
share_label: "{counted} share of area"
abbreviations: [ncd, ncb, abi, lsoa, msoa, imd, gbm, glm, ipt, enbp, bm, bhp, uk, id]
sexes: {f: women, female: women, woman: women, women: women, m: men, male: men, man: men, men: men}
people:
  group: customers with {label} “{group}”
  group_again: those with “{group}”
  band: customers with {label} {group}
  band_again: those with {group}
  age: customers aged {group}
  age_again: those aged {group}
  unknown: customers whose {label} is unknown
  unknown_again: those for whom it is unknown
conditions:
  {"=": is, "<>": is not, "!=": is not, "<": is under, "<=": is up to, ">": is over, ">=": is at least,
   AND: and, OR: or, IN: is one of, NOT IN: is none of, IS NULL: is missing, IS NOT NULL: is known, NOT: not}
fifths: {lowest: lowest, "2": second, "3": third, "4": fourth, highest: highest}
residents:
  highest: areas with most {counted} residents
  highest_again: those with most
  lowest: areas with fewest {counted} residents
  lowest_again: those with fewest
  between: areas in the {fifth} fifth for {counted} residents
  tail: the top {tail} of areas for {counted} residents
deprivation:
  highest: the most deprived areas
  highest_again: the most deprived
  lowest: the least deprived areas
  lowest_again: the least deprived
  between: areas in the {fifth} fifth for deprivation
  tail: the most deprived {tail} of areas
area:
  highest: areas highest in {label}
  highest_again: the highest
  lowest: areas lowest in {label}
  lowest_again: the lowest
  between: areas in the {fifth} fifth for {label}
  tail: the top {tail} of areas for {label}
probability:
  highest: customers highest in {label}
  highest_again: the highest
  lowest: customers lowest in {label}
  lowest_again: the lowest
  between: customers in the {fifth} fifth for {label}
  tail: the top {tail} of customers for {label}
