"""The format of saved models, as the code has it now."""

import dataclasses
from importlib import import_module

from mixdiag.core import saving


def saved_fields():
    """What is saved of each class, by its saved name."""
    for module in saving.library_modules():
        import_module(module)
    return {
        name: sorted(
            [field.name for field in dataclasses.fields(cls) if not field.metadata.get("confidential")]
            + list(getattr(cls, "saved_properties", ()))
        )
        for name, cls in sorted(saving._classes.items())
        if cls.__module__.startswith("mixdiag.")
    }
