"""Students' abilities under a fitted model."""
