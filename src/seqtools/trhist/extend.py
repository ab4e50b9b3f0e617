"""From an exact seed to an approximate repeat.

A seed grows one way at a time. It passes a substitution, insertion or deletion when the bases that
follow earn a unit's worth of points (4 at least, 8 at most): one for a match, less 4 for a further
mismatch and 5 for a further indel. A mismatch below Q20 costs 1, and takes only 2 points to pass.
"""

from typing import NamedTuple

import numpy as np

from seqtools import dna
from seqtools.jit import inline, kernel
from seqtools.trhist.tails import LOW_QUALITY

MISMATCH_COST = 4

_LEAST_POINTS, _MOST_POINTS, _POINTS_AFTER_LOW_QUALITY = 4, 8, 2
_GIVE_UP_BELOW = -2 * MISMATCH_COST
_LONGEST_BRIDGE = 40
_COPIES_TRIED = 6
_BASES_A_MUTATION = 5  # At least 80% of a repeat's bases match.
_SUBSTITUTION, _INSERTION, _DELETION = range(3)


class Read(NamedTuple):
    """Offsets into the text. Qualities lie `to_quality` after their bases, and count up to
    `trusted_end`."""

    start: int
    end: int
    trusted_end: int
    to_quality: int


@inline
def _is_low(text: np.ndarray, read: Read, at: int) -> bool:
    return at < read.trusted_end and text[at + read.to_quality] < LOW_QUALITY


@inline
def _turn(phase: int, step: int, period: int) -> int:
    phase += step
    return 0 if phase == period else period - 1 if phase < 0 else phase


@inline
def _edited(at: int, phase: int, step: int, period: int, edit: int) -> tuple[int, int]:
    """Return the offset and the phase that follow an edit."""
    return at + step * (edit != _DELETION), _turn(phase, step * (edit != _INSERTION), period)


@inline
def _likeliest_edit(
    text: np.ndarray, read: Read, unit: int, period: int, step: int, at: int, phase: int
) -> int:
    """Return the edit after which most bases match. An indel must do clearly better."""
    best, most = _SUBSTITUTION, 0
    for edit in range(3):
        to, to_phase = _edited(at, phase, step, period, edit)
        run = 0
        while (
            run < _MOST_POINTS and read.start <= to < read.end and text[to] == text[unit + to_phase]
        ):
            to, to_phase, run = to + step, _turn(to_phase, step, period), run + 1
        if edit == _SUBSTITUTION:
            most = max(run + 1, _LEAST_POINTS - 1)
        elif run > most:
            best, most = edit, run
    return best


@inline
def _bridge(
    text: np.ndarray, read: Read, unit: int, period: int, step: int, at: int, phase: int, edit: int
) -> tuple[int, int, int]:
    """Try one edit at a mismatch; return (mutations, next offset, its phase), or 0 mutations."""
    needed = min(max(period, _LEAST_POINTS), _MOST_POINTS)
    if edit == _SUBSTITUTION and _is_low(text, read, at):
        needed = _POINTS_AFTER_LOW_QUALITY
    at, phase = _edited(at, phase, step, period, edit)
    points, mutations = 0, 1
    needed_at_read_end = 0 if edit == _SUBSTITUTION else 3
    for _ in range(_LONGEST_BRIDGE):
        if not read.start <= at < read.end:
            return (mutations if points >= needed_at_read_end else 0), at, phase
        edit = _SUBSTITUTION
        if text[at] == text[unit + phase]:
            points += 1
        elif _is_low(text, read, at):
            points, mutations = points - 1, mutations + 1
            needed_at_read_end -= 1
        elif points - MISMATCH_COST < _GIVE_UP_BELOW:
            break
        else:
            if points > 0:
                edit = _likeliest_edit(text, read, unit, period, step, at, phase)
            points, mutations = points - MISMATCH_COST - (edit != _SUBSTITUTION), mutations + 1
            needed_at_read_end += 3
        at, phase = _edited(at, phase, step, period, edit)
        if points >= needed:
            return mutations, at, phase
    return 0, at, phase


@kernel
def _grow(
    text: np.ndarray, read: Read, start: int, end: int, period: int, owners: np.ndarray
) -> tuple[int, int, int]:
    """Return the (start, end, mutations) of the repeat around a seed, in time linear in its length.

    `owners` holds, for each base of the read, 0 or the period that has a claim to it. No bridge
    ends on another period's base.
    """
    unit, mutations = start, 0
    for step in range(1, -2, -2):
        at, phase = (end, (end - unit) % period) if step == 1 else (start - 1, period - 1)
        while read.start <= at < read.end:
            if text[at] == text[unit + phase]:
                at, phase = at + step, _turn(phase, step, period)
                continue
            fewest, best_at, best_phase = 0, at, phase
            for edit in range(3):
                cost, to, to_phase = _bridge(text, read, unit, period, step, at, phase, edit)
                if cost == 0 or 0 < fewest <= cost:
                    continue
                owner = owners[to - step - read.start]
                length = to - start if step == 1 else end - to - 1
                is_free = owner == 0 or owner == period
                if is_free and (mutations + cost) * _BASES_A_MUTATION <= length:
                    fewest, best_at, best_phase = cost, to, to_phase
            if fewest == 0:
                break
            mutations, at, phase = mutations + fewest, best_at, best_phase
        if step == 1:
            end = at
        else:
            start = at + 1
    return start, end, mutations


@inline
def _is_primitive(text: np.ndarray, unit: int, period: int) -> bool:
    for shift in range(1, period):
        same = 0
        while same < period and text[unit + same] == text[unit + (same + shift) % period]:
            same += 1
        if same == period:
            return False
    return True


@inline
def extend(
    text: np.ndarray, read: Read, unit: int, end: int, period: int, owners: np.ndarray
) -> tuple[int, int, int, int]:
    """Return the (unit's offset, start, end, mutations) of the repeat around a seed.

    A seed may be two copies that share a mutation, which then counts against every other copy.
    With that many mutations, a few other copies are tried as the unit.
    """
    seed = unit
    start, end, mutations = _grow(text, read, unit, end, period, owners)
    if mutations < max(2, (end - start) // period // 2):
        return unit, start, end, mutations
    first = start + (seed - start) % period
    for other in range(first, min(end - period + 1, first + _COPIES_TRIED * period), period):
        is_plain = True
        for at in range(other, other + period):
            is_plain &= dna.CODE[text[at]] != dna.AMBIGUOUS
        if is_plain and _is_primitive(text, other, period):
            low, high, fewer = _grow(text, read, other, other + period, period, owners)
            if fewer < mutations and high - low >= end - start - period:
                unit, start, end, mutations = other, low, high, fewer
    return unit, start, end, mutations
