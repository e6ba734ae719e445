"""Dotted versions, which are always kept as text: 9.10 is not 9.1."""

import re


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"[0-9]+", version)))


def starts_with(version: str, wanted: str) -> bool:
    return numbers(version)[: len(numbers(wanted))] == numbers(wanted)


def agree(one: str, other: str) -> bool:
    """Equal as far as both go: a header says 9.12.0 of the release 9.12.0.46."""
    return starts_with(one, other) or starts_with(other, one)
