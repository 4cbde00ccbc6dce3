"""Finds the grasps in one gripper's readings and commands.

Grippers differ in unit and in which way they close, so the signal is first cut into stretches at which it stays high or
low, in shares of its own stroke. Then either the high or the low ones are taken to be the holds.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fleetsift.analysers.outcome.analyser import BLIND, COMPARABLE, OTHER_UNIT, STALL
from fleetsift_client.episode import Array

_LEVELS = 20
"""The stroke is divided into this many levels."""
_SMALLEST_MOVE = 3
"""In levels."""
_CARRYING = 0.2
"""A hold counts as carrying if the arm travels this share of the most that it does in any hold."""
_LEAST_ERROR = 0.01
"""As a share of the stroke. Friction can hold an empty gripper this far from its command."""
_SETTLING_S = 0.4
"""In a shorter stretch, a reading may be short of its command only because it lags."""


class Stretch(NamedTuple):
    """The rows between two moves of a gripper. The first stretch starts, and the last ends, with the episode."""

    first: int
    last: int
    side: int
    """1 if the signal is high, and -1 if it is low."""
    travel: float
    """How far the arm moves meanwhile."""
    reading: float
    stall: float
    """How far the reading stays short of the command, as a share of the stroke."""
    error: float
    """The same, on either side of the command."""


class Grip(NamedTuple):
    """What one gripper did in an episode."""

    grasps: int
    releases: int
    hold: Stretch
    """The main hold: the one most likely to have carried something."""
    released: bool
    """Whether the main hold ends before the episode does."""
    stroke: float
    reading_before: float
    stall: float
    """The main hold's, or 0 if it is within the gripper's error when it holds nothing."""
    sensed: int
    """BLIND, COMPARABLE or OTHER_UNIT."""
    holds: list[Stretch]


class _Signals(NamedTuple):
    lead: Array
    """What shows the moves best: the command if the reading follows it, since a wide object hides a closing."""
    reading: Array
    low: float
    stroke: float


def find_grip(
    reading: Array | None, command: Array | None, time: Array, travel: Array, least_stroke: float
) -> Grip | None:
    """None if the gripper does not close. `travel` is how far the arm has moved by each row."""
    if (signals := _signals(reading, command, least_stroke)) is None:
        return None
    is_blind = reading is None or command is None or _echoes(reading, command)
    sensed = BLIND if is_blind else COMPARABLE if signals.lead is command else OTHER_UNIT
    if not (moves := _moves(((signals.lead - signals.low) * (_LEVELS / signals.stroke)).astype(np.int8))):
        return None
    stretches = _stretches(moves, signals, time, travel)
    closed = _closed_side(stretches, command)
    if not (holds := [at for at, stretch in enumerate(stretches) if at and stretch.side == closed]):
        return None
    main = _main_hold(stretches, holds, signals.stroke)
    releases = len(holds) - (stretches[-1].side == closed)
    released = main < len(stretches) - 1
    before, hold, held = stretches[main - 1], stretches[main], [stretches[at] for at in holds]
    error = max(each.error for each in stretches if each.side != closed)
    stall = hold.stall if hold.stall > min(_LEAST_ERROR + 2 * error, STALL / 2) else 0
    return Grip(len(holds), releases, hold, released, signals.stroke, before.reading, stall, sensed, held)


def _signals(reading: Array | None, command: Array | None, least: float) -> _Signals | None:
    """None if the gripper stays still. Where there is no reading, the command stands in for it."""
    signal = reading = command if reading is None else reading
    if signal is None or reading is None:
        return None
    low, high = float(reading.min()), float(reading.max())
    if command is not None and command is not reading:
        lowest, highest = float(command.min()), float(command.max())
        shares_an_end = min(abs(lowest - low), abs(highest - high)) < 0.2 * (highest - lowest)
        if shares_an_end and high - low > 0.1 * (highest - lowest) and _rise_together(reading, command):
            signal, low, high = command, lowest, highest
    moves = max(least, 0.01 * abs(high)) < high - low < np.inf
    return _Signals(signal, reading, low, high - low) if moves else None


def _echoes(reading: Array, command: Array) -> bool:
    """Whether the reading is the command of its own or the previous row, in any unit. No real servo is so exact."""
    return _on_one_line(reading, command) or _on_one_line(reading[1:], command[:-1])


def _on_one_line(first: Array, second: Array) -> bool:
    first, second = first - first.sum() / len(first), second - second.sum() / len(second)
    return bool((first @ second) ** 2 > (1 - 1e-9) * (first @ first) * (second @ second))


def _rise_together(first: Array, second: Array) -> bool:
    return bool(first @ second * len(first) > first.sum() * second.sum())


def _is_switch(command: Array) -> bool:
    """Whether it goes from one end of its range to the other in one step."""
    steps = np.abs(command[1:] - command[:-1])
    return bool(steps.max() > 0.99 * np.ptp(command))


def _moves(levels: Array) -> list[tuple[int, int]]:
    """Each rise (1) or fall (-1) of the signal, with the row at which it is half done. Noise has none."""
    rows = [0, *((levels[1:] != levels[:-1]).nonzero()[0] + 1).tolist()]
    values = levels[rows].tolist()
    turns = _turning_points(values)
    if len(turns) > 4 + len(levels) / 8:
        return []
    moves = []
    for start, end in pairwise(turns):
        side, half = (1 if values[end] > values[start] else -1), (values[start] + values[end]) / 2
        moves.append((next(rows[at] for at in range(start, end + 1) if (values[at] - half) * side >= 0), side))
    return moves


def _turning_points(values: list[int]) -> list[int]:
    """Where the values peak and dip, leaving out swings of under _SMALLEST_MOVE. The last is the final extreme."""
    turns, side, lowest, highest = [], 0, 0, 0
    for at, value in enumerate(values):
        if value > values[highest]:
            highest = at
        elif value < values[lowest]:
            lowest = at
        if side != 1 and value - values[lowest] >= _SMALLEST_MOVE:
            turns.append(lowest)
            side, highest = 1, at
        elif side != -1 and values[highest] - value >= _SMALLEST_MOVE:
            turns.append(highest)
            side, lowest = -1, at
    return [*turns, highest if side == 1 else lowest]


def _stretches(moves: list[tuple[int, int]], signals: _Signals, time: Array, travel: Array) -> list[Stretch]:
    """Each is read twice on the arm's way, since a pause may fill most of it, and once late, after any lag."""
    firsts, sides = zip((0, -moves[0][1]), *moves, strict=True)
    stretches = []
    for first, end, side in zip(firsts, (*firsts[1:], len(time)), sides, strict=True):
        last, start = end - 1, travel.item(first)
        length = travel.item(last) - start
        on_the_way = travel.searchsorted((start + 0.4 * length, start + 0.7 * length)).tolist()
        rows = sorted([*on_the_way, first + (last - first) * 7 // 10])
        settled = int(time.searchsorted(time.item(first) + _SETTLING_S))
        gaps, reading = _gaps(signals, rows, side, settled), sorted(map(signals.reading.item, rows))[1]
        stall = max(0, min(gaps)) if settled <= last else 0
        stretches.append(Stretch(first, last, side, length, reading, stall, abs(gaps[-1])))
    return stretches


def _gaps(signals: _Signals, rows: list[int], side: int, settled: int) -> list[float]:
    """How far the reading is short of the command at these rows, as a share of the stroke.

    They end where the command eases off after the row `settled`. That may release the object, by too little to count
    as a move.
    """
    gaps, firmest, scale = [], -np.inf, side / signals.stroke
    for row in rows:
        command = signals.lead.item(row) * scale
        if command < firmest - STALL:
            break
        gaps.append(command - signals.reading.item(row) * scale)
        firmest = max(firmest, command) if row >= settled else firmest
    return gaps


def _closed_side(stretches: list[Stretch], command: Array | None) -> int:
    """The side on which it stalls while the arm carries: an obstacle can also keep it from opening, but not for far.

    Failing that, a gripper starts open, unless it starts low and must open before it can grasp.
    """
    far = _CARRYING * max(stretch.travel for stretch in stretches[1:])
    if stalls := [stretch for stretch in stretches[1:] if stretch.stall > STALL and stretch.travel >= far]:
        return max(stalls, key=lambda stretch: stretch.stall * stretch.travel).side
    starts_open = len(stretches) <= 3 or (command is not None and _is_switch(command))
    return -stretches[0].side if starts_open else -1


def _main_hold(stretches: list[Stretch], holds: list[int], stroke: float) -> int:
    """The longest that stalls. If none does, the widest that carries, and of equals one that is released."""
    if stalled := [at for at in holds if stretches[at].stall > STALL]:
        return max(stalled, key=lambda at: stretches[at].travel)
    longest = max(stretches[at].travel for at in holds)
    widths = {
        at: -stretches[at].side * stretches[at].reading for at in holds if stretches[at].travel >= _CARRYING * longest
    }
    widest = [at for at, width in widths.items() if width >= max(widths.values()) - STALL * stroke]
    return max(widest, key=lambda at: (at < len(stretches) - 1, stretches[at].travel))
