"""One module for each kind of results folder. Its `chapter(results)` says what was found, shows it, and says how."""
