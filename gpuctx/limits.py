"""The limits past which input is refused. docs/inputs.md lists them for users."""

# Files
MOST_COLUMNS = 250_000
LONGEST_ROW = 2**22  # in bytes
MOST_ARFF_CELLS = 2**30  # sparse rows are filled out
MOST_ARFF_LEVELS = 10**6
MOST_CROSSES = 2**31  # of a .cxt file to write

# Summaries
MAX_DECISION_VALUES = 1000
MAX_TOTAL_WEIGHT = 2**53  # counts below this are exact in float64 too
MAX_COUNT_CELLS = 2**31  # classes × combinations of decisions
MAX_TERMS = 20_000  # the side of a covariance matrix

# Searches
MOST_INTERVALS = 1000
MOST_CLASSES_FOR_REDUCTS = 2**22
MOST_WORDS = 2**38  # classes × words of a bitset, for extents: about 4 million classes
MOST_RULE_LENGTH = 12  # a rule is checked against each of its sub-rules
MOST_WORK = 2**41  # in words of 64 objects compared: a few minutes on a CPU
MOST_BYTES = 2**33  # of a search for rules
