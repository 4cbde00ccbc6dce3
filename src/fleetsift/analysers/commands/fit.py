"""Compiled loops that fit the arm's commands to its motion, and find the lag between them.

Each command is fitted to a *response*: a state column if the action holds targets, or that column's speed if it holds
speeds or steps. `partners` says which response belongs to each command, or has -1. Lags are in frames.
"""

import math

import numpy as np

from fleetsift.analysers.motion.kernel.compiler import compiled
from fleetsift_client.episode import Array

_SEARCH_POINTS = 150
"""At most this many frames give the fit at a trial lag."""
_LAG_STEP_S, _LONGEST_LAG_S = 0.2, 1.6
_CLOSE_FIT, _FAIR_FIT = 0.002, 0.02
"""A misfit under the first ends the search for the lag. One over the second has it try the whole range."""


@compiled
def moments(command: Array, response: Array, lag: float, stride: int) -> tuple[float, float, float, float, float]:
    """Of a command and its response `lag` frames later: their variances, their covariance, and their means."""
    whole = math.floor(lag)
    part, count = lag - whole, 0
    x_sum = y_sum = xx = yy = xy = 0.0
    for frame in range(max(0, -whole), len(command) - max(0, whole + 1), stride):
        x, early = command[frame] - command[0], response[frame + whole]
        y = early + part * (response[frame + whole + 1] - early) - response[0]
        x_sum, y_sum, xx, yy, xy, count = x_sum + x, y_sum + y, xx + x * x, yy + y * y, xy + x * y, count + 1
    x, y = x_sum / count, y_sum / count
    return xx / count - x * x, yy / count - y * y, xy / count - x * y, x + command[0], y + response[0]


@compiled
def explained(xx: float, yy: float, xy: float) -> float:
    """The squared correlation. 0 if either is constant or not a number."""
    return min(1.0, xy * xy / (xx * yy)) if xx > 1e-18 and yy > 1e-18 else 0.0


@compiled
def _misfit(commands: Array, responses: Array, partners: Array, lag: float) -> float:
    """The share of the commands' variance that their partners leave unexplained."""
    total = fitted = 0.0
    for column in range(len(commands)):
        if partners[column] >= 0:
            stride = commands.shape[1] // _SEARCH_POINTS + 1
            xx, yy, xy, _, _ = moments(commands[column], responses[partners[column]], lag, stride)
            if xx > 0:
                total, fitted = total + xx, fitted + xx * explained(xx, yy, xy)
    return 1 - fitted / total if 0 < total < math.inf else 1.0


@compiled
def _pair(commands: Array, responses: Array, columns: Array, lag: float, partners: Array) -> None:
    """Give each of the arm's commands the response that fits it best. Another must clearly beat the probable one."""
    for column in range(len(commands)):
        partners[column] = columns[column].partner if columns[column].of_arm else -1
        if columns[column].of_arm and not columns[column].is_sure:
            partners[column] = _best_partner(
                commands[column], responses, columns[len(commands) :], lag, partners[column]
            )


@compiled
def _best_partner(command: Array, responses: Array, columns: Array, lag: float, probable: int) -> int:
    best, stride = probable, len(command) // _SEARCH_POINTS + 1
    xx, yy, xy, _, _ = moments(command, responses[probable], lag, stride)
    least = (1 - explained(xx, yy, xy)) / 4 - 0.025 if probable >= 0 else math.inf
    for other in range(len(responses) if least > 0 else 0):
        xx, yy, xy, _, _ = moments(command, responses[other], lag, stride)
        misfit = 1 - explained(xx, yy, xy)
        if columns[other].of_arm and misfit < least:
            best, least = other, misfit
    return best


@compiled
def _descend(commands: Array, responses: Array, partners: Array, lag: float, most: float) -> tuple[float, float]:
    """The nearest lag at which the misfit is least, and that misfit. A parabola gives the fraction of a frame."""
    before, here = _misfit(commands, responses, partners, lag - 1), _misfit(commands, responses, partners, lag)
    after = _misfit(commands, responses, partners, lag + 1)
    while after < here and lag < most:
        lag, before, here, after = lag + 1, here, after, _misfit(commands, responses, partners, lag + 2)
    while before < here and lag > -most:
        lag, before, here, after = lag - 1, _misfit(commands, responses, partners, lag - 2), before, here
    finer = lag + (before - after) / (2 * (before - 2 * here + after)) if here < min(before, after) else lag
    there = _misfit(commands, responses, partners, finer) if here > 1e-9 else here
    return (finer, there) if there < here else (lag, here)


@compiled
def _descend_past_ripples(
    commands: Array, responses: Array, partners: Array, lag: float, step: float, most: float
) -> tuple[float, float]:
    """A tremor gives the misfit a dip at each of its periods, so this also tries the dips a step to either side."""
    lag, misfit = _descend(commands, responses, partners, lag, most)
    for hop in (step, -step):
        while misfit > _CLOSE_FIT and abs(lag + hop) < most:
            other, found = _descend(commands, responses, partners, np.floor(lag + hop + 0.5), most)
            if not found < 0.7 * misfit:
                break
            lag, misfit = other, found
    return lag, misfit


@compiled
def best_lag(commands: Array, responses: Array, columns: Array, frame_s: float, partners: Array) -> tuple[float, float]:
    """The lag and its misfit. A far one must fit twice as well as a near one, since motions repeat."""
    most = np.floor(min(_LONGEST_LAG_S / frame_s, commands.shape[1] / 3 - 1))
    step = max(1.0, np.floor(_LAG_STEP_S / frame_s))
    _pair(commands, responses, columns, 1.0, partners)
    lag, misfit = _descend_past_ripples(commands, responses, partners, 1.0, step, most)
    if misfit <= _FAIR_FIT:
        return lag, misfit
    far, least = 0.0, math.inf
    for steps in range(-int(most / step), int(most / step) + 1):
        found = _misfit(commands, responses, partners, steps * step)
        if found < least:
            far, least = steps * step, found
    far, least = _descend_past_ripples(commands, responses, partners, far, step, most)
    lag = far if least < misfit / 2 else lag
    _pair(commands, responses, columns, lag, partners)
    return _descend(commands, responses, partners, np.floor(lag + 0.5), most)
