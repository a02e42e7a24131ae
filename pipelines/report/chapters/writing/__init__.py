"""The chapter on writing."""
