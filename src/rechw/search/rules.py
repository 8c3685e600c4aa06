"""The parts of the search that can be switched off, so that a race can show what each is worth."""

RULES = frozenset(
    {
        "annealing",
        "crossover",
        "early-stop",
        "far-rows",
        "gram",
        "neighbours",
        "projection",
        "trees",
    }
)
