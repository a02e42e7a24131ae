"""From the numbers that texts give to bounded odds of mastery, and the checks that they must pass."""
