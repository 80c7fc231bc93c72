"""Refuses a result that would not fit in the memory that this process may still use."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from xai_widgets.errors import TooLargeError

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")
# For each version of Linux's control groups: the folder, the limit, the use, and the part that can be reclaimed.
_FILES = (
    (".", "memory.max", "memory.current", "inactive_file"),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


def require_memory(numbers: int, what: str, remedy: str) -> None:
    """Refuses a result of that many float64 numbers if it would not fit."""
    if numbers < 1_000_000:
        return  # asking the system would take longer than the work
    needed = 8 * numbers
    free = min([psutil.virtual_memory().available, *_left_under_limits()])
    if needed > 0.8 * free:
        raise TooLargeError(
            f"{what} would take {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB of memory is free. {remedy}"
        )


def _left_under_limits() -> Iterator[int]:
    """Free bytes under each limit of a container or a job. psutil knows only the host's memory."""
    for group in _control_groups():
        for version, limit_file, use_file, reclaimable in _FILES:
            folder = _GROUPS / version / group
            with suppress(OSError, ValueError):  # there is no such file, or the limit reads "max"
                left = int((folder / limit_file).read_text())
                left -= int((folder / use_file).read_text())
                with suppress(OSError):
                    counts = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
                    left += int(counts.get(reclaimable, 0))
                yield max(left, 0)


def _control_groups() -> set[Path]:
    """This process's groups and those above them, whose limits hold too."""
    groups = {Path()}
    with suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            own = Path(line.split(":", 2)[2].lstrip("/"))
            groups.update([own, *own.parents])
    return groups
