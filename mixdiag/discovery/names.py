"""The names by which a search and its outcome are known."""

FOLDER = "learned-q"
LEARNED_PREFIX = "learned_"  # of the attributes that the user did not name

# The models that are compared.
LEARNED = "learned"
GIVEN = "given"
ONE_ABILITY = "one ability"

STABLE = 0.8  # the share of resamples that must agree with an entry
