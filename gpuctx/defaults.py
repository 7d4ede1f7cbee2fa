"""The statistical choices that gpuctx makes for its users."""

# Ids
FEWEST_ROWS_FOR_AN_ID = 10
DISTINCT_NAMES = 0.9  # the share of an id's values that differ; names may repeat

# Cuts
INTERVALS = 5
MDL_FROM_ROWS = 2000
MOST_AUTOMATIC_CUTS = 15  # more would make an attribute too fine to be selected or read
MOST_DECISION_VALUES = 10  # a numeric decision with more is a measurement, not a list of codes
BINNED_ABOVE_ROWS = 2**15  # and the size of the sample
FINE_BINS = 255  # with one more for missing numbers, a code is a byte

# Choosing attributes
LEAST_GAIN = 0.01  # of the decision's entropy
MOST_SELECTED = 8
MOST_SELECTED_LEVELS = 64
LEAK_GAIN = 0.5  # the share of the decision that one attribute explains, to be suspect
ALLOWED_LOSS = 0.01  # of γ, and of R²

# Tests and checks
CHI_SQUARED_ABOVE = 1000  # in every expected count; below it, Fisher's test
FOLDS = 5
HELD_SHARE = 0.25
FEWEST_OBJECTS_TO_HOLD_OUT = 20
RULE_LENGTH = 3
RULE_SUPPORT = 5

# Linear analysis
KEPT_LEVELS = 20  # of a nominal column; the rarer ones are pooled
STRONG_CORRELATION = 0.9
