"""Stated limits, each set above what users bring. Input past one is refused at once."""

ROWS = 50_000_000
COLUMNS = 2_000
FACTORS = 200
LEVELS = 2_000_000
CLAIM_PAIRS = 100_000_000  # each claim of a claims file, times the rows of its policy
ATTRIBUTES = 10
GROUPS = 50
SEGMENT_LEVELS = 200
CONTROL_LEVELS = 500  # each is a column of a regression
AREA_FILES = 20  # for one share
CANDIDATES = 12
MODELS = 50
SCENARIOS = 30
SPEC_BYTES = 1_000_000
SPEC_VALUES = 20_000  # with aliases expanded
SPEC_DEPTH = 20
FILTER_CHARACTERS = 2_000
DISTORTION_STEPS = 20
