title: Pricing fairness audit
as_of: '2026-06-30'
currency: GBP
seed: 42
portfolio:
  path: ../book.parquet
  id: policy
  exposure: exposure
  exposure_unit: years
  max_exposure: 5.0
  claim_count: count
  claim_amount: amount
  factors:
    - job
    - zone
    - age
  categorical: []
protected:
  gender:
    kind: category
    reference: F
    controls: []
    marker: false
models:
  current:
    rating_table: ../tariff.csv
    predicts: cost
    flipped: {}
thresholds:
  price_gap:
    amber: 0.05
    red: 0.1
  adjusted_gap:
    amber: 0.02
    red: 0.05
  renewal_gap:
    amber: 0.02
    red: 0.05
  calibration:
    amber: 0.1
    red: 0.2
  price_impact:
    amber: 0.02
    red: 0.05
  joint_impact:
    amber: 0.05
    red: 0.1
  proxy_effect:
    amber: 0.01
    red: 0.03
  r2: 0.1
  mutual_information: 0.05
  shap_score: 0.5
  flip_share: 0.0
  enbp_share: 0.0
sensitivity:
  principle:
    measure: mean
    alpha: 0.95
    loading: 1.0
    breaks: []
    weights: []
  segments: []
correction:
  rebalance: proportional
  priorities: {}
pareto:
  tolerance: 0.05
  population: 12
  generations: 4
justifications: {}
report:
  colour: '#16385c'
  accent: '#c8641e'
