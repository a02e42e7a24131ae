"""The log-linear cognitive diagnosis model and its family."""
