"""The hidden Markov likelihood, its maximum, and the uncertainty of what follows from it."""
