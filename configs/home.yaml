# A synthetic home book, audited from price columns alone. docs/samples.md says what was planted in it.
title: Home insurance pricing 2026
firm: Example Insurance Ltd
as_of: 2026-06-30
currency: GBP
seed: 42

portfolio:
  path: ../sample_data/home.parquet
  id: policy_id
  date: start_date
  exposure: exposure
  claim_count: claim_count
  claim_amount: claim_amount
  premium: premium
  expected_cost: expected_cost
  factors: [product, property_type, built, bedrooms, flood_risk, alarm, past_claims, theft_zone]

protected:
  minority_share:
    characteristic: race
    kind: share
    cluster: lsoa
    controls: [channel, product]
  deprivation: # not a protected characteristic: measured, but never corrected for
    kind: share
    marker: true
    cluster: lsoa
    controls: [channel, product]
  policyholder_age: {characteristic: age, bands: [35, 50, 65]}

models: # the first is the one audited
  technical: {column: expected_cost}
  without_area: {column: cost_without_area}

sensitivity:
  principle: {measure: es, alpha: 0.95, loading: 0.05}

renewal:
  tenure: tenure
  enbp: enbp
  by: [channel, product]

justifications:
  theft_zone:
    reason: Theft claims follow recorded burglary rates, from which the zones are drawn.
    owner: Head of Home Pricing
    review_by: 2027-06-30
