"""Counts and lists in messages."""

from collections.abc import Collection, Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def spans(indices: Collection[int], separator: str = ", ") -> str:
    starts = sorted(index for index in indices if index - 1 not in indices)
    ends = sorted(index for index in indices if index + 1 not in indices)
    pairs = zip(starts, ends, strict=True)
    return separator.join(f"{start}-{end}" if end > start else str(start) for start, end in pairs)
