"""A regular package, because textstat installs a top-level `tests` that would hide a namespace package."""
