# The register of everything the pack cites, and where the pack holds evidence for each obligation.
# Status P: read in the issuing body's own text. S: read only in a secondary source or a third party's copy.
# An obligation with `only_with` is mapped only where the spec has a `marker`, or a `reference_tenure`.
checked: 2027-01-02

sources:
  - id: equality_act_13
    source: Equality Act 2010, section 13
    says: Defines direct discrimination, which can be justified only where the characteristic is age.
    status: P
  - id: equality_act_19
    source: Equality Act 2010, sections 19 and 19A
    says: >-
      Concern a practice that is applied to everyone and puts one group at a particular disadvantage, unless
      it is a proportionate means to a legitimate aim. What counts is the effect.
    status: P
  - id: equality_act_29
    source: Equality Act 2010, sections 28 and 29
    says: >-
      Extend to the terms on which a service is provided in Great Britain. Marital status, and age under 18,
      fall outside them.
    status: P
  - id: equality_act_schedule_3
    source: Equality Act 2010, Schedule 3, paragraphs 20A and 21
    says: >-
      Age and disability may be used with relevant information from a reliable source. For disability, the
      use must also be reasonable.
    status: P
  - id: si_2012_2992
    source: SI 2012/2992
    says: Ended the insurance exception for sex on 21 December 2012.
    status: P
  - id: prin_2a_9
    source: FCA Handbook, PRIN 2A.9.10 to 2A.9.12
    says: >-
      A firm monitors whether groups of its customers get different outcomes, finds the cause and acts. No
      metric is named.
    status: S
  - id: prin_2a_8
    source: FCA Handbook, PRIN 2A.8
    says: The governing body reviews a report at least once a year.
    status: S
  - id: prod_4_2
    source: FCA Handbook, PROD 4.2
    says: >-
      Holds the fair value rules for general insurance. PRIN 2A.4.32 sends these products here, in place of
      PRIN 2A.4.
    status: S
  - id: fg22_5
    source: FCA, FG22/5, chapters 7 and 11
    says: Guidance on value and on monitoring.
    status: P
  - id: tr24_2
    source: FCA, TR24/2
    says: Found that many manufacturers could not evidence fair value.
    status: P
  - id: icobs_6b
    source: FCA Handbook, ICOBS 6B
    says: >-
      Covers consumers' home and motor renewals. The renewal price may not exceed the equivalent new business
      price (ENBP) for the channel (6B.2.1R), and the firm keeps records (6B.2.51R).
    status: P (scope), S (rule numbers)
  - id: ep25_2
    source: FCA, Evaluation Paper 25/2 (July 2025)
    says: >-
      Evaluates the ban on price walking by comparing price, expected claims cost and the renewal gap by
      tenure. It sets no rules and defines no evidence file.
    status: S
  - id: fca_area_ethnicity
    source: FCA research note on motor insurance pricing and local area ethnicity (December 2025)
    says: >-
      Found that area risk explains most of the price gap in England and Wales. The area analysis is informed
      by this finding; the note's regression was not available.
    status: P (finding), S (date)
  - id: dpa_2018
    source: Data Protection Act 2018, Schedule 1, paragraph 8
    says: >-
      Allows equality monitoring of four kinds of data (racial or ethnic origin, religious or philosophical
      belief, health and sexual orientation) under a policy document, but not decisions about a person.
    status: P
  - id: ms24_2
    source: FCA, MS24/2, premium finance (final report, February 2026)
    says: Set no cap. One concern was a higher core premium for monthly payers, on top of interest.
    status: S
  - id: cbi_2022
    source: Central Bank of Ireland, differential pricing regulations (2022)
    says: A second or later renewal may not exceed the equivalent first renewal price.
    status: S
  - id: ons_disclosure
    source: Office for National Statistics, disclosure practice
    says: Hides counts under 10. This is a convention and not a duty.
    status: P

obligations:
  - source: equality_act_13
    obligation: Do not treat a customer less favourably because of a protected characteristic.
    evidence:
      - {what: A model's inputs and the price gap between policies alike on every listed factor, section: direct_use, check: direct_use}
      - {what: Flip test, section: direct_use, check: flip}
  - source: equality_act_19
    obligation: Do not put a group at a particular disadvantage through a practice applied to everyone, unless it is justified.
    evidence:
      - {what: Raw price gap, section: outcomes, check: price_gap}
      - {what: Price impact of each factor, section: proxies, check: factor}
      - {what: Price gap by area ethnicity, section: area, check: area}
  - source: equality_act_19
    obligation: To justify such a practice, show that it is a proportionate means to a legitimate aim.
    evidence:
      - {what: Price gap at equal expected cost, section: loading, check: adjusted_gap}
      - {what: Actual against expected claims by group, section: claims, check: calibration}
      - {what: The alternative prices tried, section: corrections, check: corrections}
  - source: equality_act_schedule_3
    obligation: Rate on age or disability only with relevant information from a reliable source; for disability, only where it is also reasonable.
    evidence:
      - {what: The firm's stated reason for each permitted attribute, section: scope}
      - {what: Actual against expected claims by band, section: claims, check: calibration}
  - source: prin_2a_9
    obligation: Monitor whether groups of customers get different outcomes, find the cause and act.
    evidence:
      - {what: Prices by group, section: outcomes, check: price_gap}
      - {what: The gap that the factors carry together, section: proxies, check: joint}
      - {what: Proxy effect on the price, section: sensitivity, check: proxy_effect}
      - {what: Actions with owners and dates, section: actions}
  - source: prin_2a_8
    obligation: Have the governing body review a report at least once a year.
    evidence:
      - {what: Summary of findings, section: summary}
      - {what: Record of challenge and sign-off, section: signoff}
  - source: prod_4_2
    obligation: Assess whether the product gives fair value. This pack is one input to that assessment.
    evidence:
      - {what: Loss ratio by group, section: claims, check: loss_ratio}
  - source: icobs_6b
    obligation: Price a consumer's home or motor renewal no higher than the ENBP for the channel, and keep records.
    evidence:
      - {what: Each renewal against its ENBP, section: renewal, check: enbp}
      - {what: Renewal gap and margin by tenure, section: renewal, check: renewal_gap}
  - source: cbi_2022
    only_with: reference_tenure
    obligation: In Ireland, price a second or later renewal no higher than the equivalent first renewal.
    evidence:
      - {what: Later renewals against the reference tenure, section: renewal, check: renewal_gap}
  - source: ms24_2
    only_with: marker
    obligation: None. It raised a concern that monthly payers are charged a higher core premium.
    evidence:
      - {what: Each marker's gap at equal expected cost, section: loading, check: adjusted_gap}
  - source: dpa_2018
    obligation: Monitor equality with special category data only under a policy document, and take no decision about a person from it.
    evidence:
      - {what: The firm's stated basis for processing, section: data}
