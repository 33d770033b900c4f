"""Finds the folders that ship with the package: templates, configs and sample_data."""

from pathlib import Path


def resource(name: str) -> Path:
    """A wheel holds these folders inside the package; a checkout holds them beside it."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name
