"""The structural topic model."""
