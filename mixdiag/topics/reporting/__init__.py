"""The labels, tables and summaries of a topic model."""
