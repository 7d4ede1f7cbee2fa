"""Turning a block's columns into codes. They are examined together, so a GPU is waited for once."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpuctx.encoding.columns import ArrayColumns, Coded, Columns
from gpuctx.encoding.levels import levels_of_numbers
from gpuctx.kernels import Kernels
from gpuctx.runtime.backend import to_host, to_hosts

RAW_FROM_ROWS = 2**15
PROBED_ROWS = 2048
SHARE_SEEN_ONCE = 0.95  # of a few rows' values. With fewer values, codes make far shorter keys


def encoded(groups: Sequence[Columns], kernels: Kernels) -> list[Coded]:
    """Return the columns' codes, by position among them all. Numbers in no run are left raw."""
    ranged = {
        at: group
        for at, group in enumerate(groups)
        if isinstance(group, ArrayColumns) and not group.is_bool
    }
    ranges = dict(zip(ranged, kernels.ranges([g.matrix for g in ranged.values()]), strict=True))
    coded, start = [], 0
    for at, group in enumerate(groups):
        parts = ranged[at].encode_within(ranges[at]) if at in ranged else group.encode()
        coded += [replace(part, positions=part.positions + start) for part in parts]
        start += len(group.names)
    return coded


def with_levels(coded: Sequence[Coded], kernels: Kernels, leave_many: bool = False) -> list[Coded]:
    """Find the levels of the raw columns. Those that have many values may be left as they are."""
    raw = [part for part in coded if part.is_raw]
    stay = [np.zeros(len(part.columns), bool) for part in raw]
    if raw and leave_many and raw[0].matrix.shape[0] >= RAW_FROM_ROWS:
        step = raw[0].matrix.shape[0] // PROBED_ROWS
        probes = to_hosts(*(part.matrix[::step, :] for part in raw))
        lines = (np.sort(probe.T[part.columns]) for part, probe in zip(raw, probes, strict=True))
        stay = [np.array([_hardly_repeat(line) for line in own]) for own in lines]
    found = [part for part in coded if not part.is_raw]
    for part, stays in zip(raw, stay, strict=True):
        if stays.any():
            found.append(part.select(np.flatnonzero(stays)))
        found += [_factorized(part, at, kernels) for at in np.flatnonzero(~stays).tolist()]
    return found


def _hardly_repeat(numbers: np.ndarray) -> bool:
    """Whether some sorted numbers nearly all differ, but for a few that are common."""
    distinct, seen_once = distinct_and_seen_once(numbers[numbers == numbers])
    return seen_once >= max(SHARE_SEEN_ONCE * distinct, len(numbers) / 16)


def _factorized(raw: Coded, index: int, kernels: Kernels) -> Coded:
    codes, values = kernels.factorize(raw.matrix[:, int(raw.columns[index])])
    levels = levels_of_numbers(to_host(values), raw.levels[index].nominal)
    return Coded.single(codes, levels, int(raw.positions[index]))


def distinct_and_seen_once(numbers: np.ndarray) -> tuple[int, int]:
    """Return how many values some sorted numbers have, and how many of those come only once."""
    steps = np.concatenate([[True], numbers[1:] != numbers[:-1], [True]])[: len(numbers) + 1]
    return int(np.count_nonzero(steps)) - 1, int(np.count_nonzero(steps[1:] & steps[:-1]))
