# A synthetic private car book. docs/samples.md says what was planted in it.
title: Private car tariff 2026
firm: Example Insurance Ltd
as_of: 2026-06-30
currency: GBP
seed: 42

portfolio:
  path: ../sample_data/motor.parquet
  id: policy_id
  date: start_date
  exposure: exposure
  claim_count: claim_count
  claim_amount: claim_amount
  premium: premium
  expected_cost: expected_cost
  factors:
    - driver_age
    - ncd
    - district
    - occupation
    - industry
    - vehicle_group
    - vehicle_age
    - annual_mileage
    - voluntary_excess
    - parking
    - fuel
    - cover
  categorical: [voluntary_excess]

protected:
  gender: {characteristic: sex, reference: F}
  minority_share: {characteristic: race, kind: share, cluster: lsoa}
  driver_age:
    characteristic: age
    bands: [25, 35, 50, 65]
    permitted: Rated on ten years of the firm's own claims experience.

models: # the first is the one audited
  current: {rating_table: ../sample_data/motor_tariff.csv, check_column: expected_cost}
  challenger: {lightgbm: ../sample_data/motor_challenger.txt, check_column: challenger_cost}

pareto:
  weights: {accuracy: 0.5, group: 0.3, counterfactual: 0.2}
  reason: Agreed before the run, with accuracy equal to the two fairness measures together.
  owner: Pricing Committee

renewal:
  tenure: tenure
  enbp: enbp
  by: [channel]

justifications: # occupation has none, so that the pack shows an open finding too
  district:
    reason: Traffic density and vehicle crime drive claim frequency, and both vary by district.
    owner: Head of Pricing
    review_by: 2027-06-30
