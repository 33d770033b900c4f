# A synthetic motor book of three years, from its perils to its street price. docs/samples.md says what
# was planted in it.
title: Motor street price, 2023 to 2025
firm: Example Insurance Ltd
as_of: 2026-12-31
currency: GBP
seed: 42

portfolio:
  path: ../sample_data/street.parquet
  id: policy_id
  date: start_date
  exposure: exposure_days
  exposure_unit: days
  claims: {path: ../sample_data/street_claims.csv, amount: incurred, date: accident_date, peril: peril}
  development: {2025: 1.1, 2026: 1.35} # to ultimate, by accident year
  price_steps: [with_expenses, optimised, discounted, capped]
  premium: premium
  premium_tax: 0.12
  factors: [driver_age, vehicle, area, bought, multi_car, payment]

protected:
  gender: {characteristic: sex, reference: F}
  payment: {marker: true, reference: Annual} # judged at equal expected cost

models: # the first is the one audited
  risk: {sum: [damage, injury, glass], check_column: risk_premium}
  damage: {rating_table: ../sample_data/street_damage.xlsx, peril: AD}
  injury: {rating_table: ../sample_data/street_injury.xlsx, peril: TPI}
  glass: {rating_table: ../sample_data/street_glass.xlsx, peril: WS}

renewal:
  tenure: tenure
  enbp: enbp
  period: year
