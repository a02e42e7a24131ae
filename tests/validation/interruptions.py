"""Kill each command at random moments, and check that its folder then holds the old results or the new.

python -m tests.validation.interruptions [--kills 50] [COMMAND ...]
"""

from pathlib import Path


def visible_files(folder):
    """What a user who opens `folder` finds, by relative path."""
    found = {}
    for entry in sorted(Path(folder).iterdir()):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            found |= {f"{entry.name}/{name}": content for name, content in visible_files(entry).items()}
        elif entry.is_file():
            found[entry.name] = entry.read_bytes()
    return found
