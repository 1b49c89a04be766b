"""Writes pytest files that hold a kernel against its reference, and need nothing of Lanewise."""

from importlib import resources
from string import Template


def filled(template: str, **values: str) -> str:
    return Template((resources.files(__package__) / template).read_text()).substitute(values)
