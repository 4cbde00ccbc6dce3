"""The compiled loops that compare an episode's action with the robot's state. They allocate nothing.

`signals` has a row for each action column, then each state column, then the speed of each state column.
"""

import math

from fleetsift.analysers.commands.fit import best_lag, explained, moments
from fleetsift.analysers.commands.records import (
    ACTION_CHANNEL,
    COLUMN,
    COPY,
    NO_KIND,
    PAIR,
    RESTING,
    SCALED,
    SPEED,
    STATE_CHANNEL,
    STEP,
    SUMMARY,
    TARGET,
)
from fleetsift.analysers.motion.kernel.compiler import ROW, ROWS, Argument, compiled, entry_point
from fleetsift.analysers.motion.kernel.records import I8, Record
from fleetsift_client.episode import Array

_RATE_HZ = 25.0
"""Faster recordings are averaged down to between this and twice this, so that speeds are not mostly noise."""
_STALE_S = 0.105
"""The rows within this time of an end may be stale, and take no part in the fit."""
_GAP_STEPS = 10
"""A step between rows is a gap if it is this many times the mean step."""
_FEWEST_FRAMES = 8
_SAMPLED_ROWS = 500
"""At most this many rows give a column's mean and resting value."""
_SETTLING_S = 0.4
_MOVES = 0.1
"""A column moves if it varies by this share of what the arm's busiest column does."""


@entry_point(
    *(ROW, ROWS, ROWS, Argument(COLUMN), ROWS, Argument(I8, 2), Argument(PAIR)),
    *(Argument(SUMMARY), Argument(ACTION_CHANNEL, 2), Argument(STATE_CHANNEL, 2), Argument(RESTING, 2)),
)
def measure(
    time: Array,
    action: Array,
    state: Array,
    columns: Array,
    signals: Array,
    partners: Array,
    pairs: Array,
    summaries: Array,
    of_action: Array,
    of_state: Array,
    resting: Array,
) -> None:
    """`action` and `state` are (rows, columns), and `columns` describes the one's and then the other's.

    `signals`, `partners` and `pairs` are working memory. The results must start as NaN.
    """
    width = action.shape[1]
    for number in range(len(summaries)):
        summary = summaries[number]
        rows = slice(summary.first, summary.stop)
        own_time, own_action, own_state = time[rows], action[rows], state[rows]
        step_s = _usual_step(own_time)
        if not step_s > 0:
            continue
        edge = int(min(_STALE_S / step_s + 1, (len(own_time) - 1) // 4))
        inner = slice(edge, len(own_time) - edge)
        sampled = slice(edge, len(own_time) - edge, len(own_time) // _SAMPLED_ROWS + 1)
        _landmarks(own_state[sampled], columns[width:], of_state[number])
        for column in range(len(columns)):
            values = own_action[sampled, column] if column < width else own_state[sampled, column - width]
            _resting_value(values, column, resting[number, column])
        if not width:
            continue
        rows = inner if _leaps_at_an_end(own_state, edge) else slice(0, len(own_time))
        for column in range(width):
            of_action[number, column].low, of_action[number, column].high = _extent(own_action[rows, column])
        block = int(max(1.0, min(1 / (step_s * _RATE_HZ), len(own_time))))
        frames = signals[:, : len(own_time[inner]) // block]
        if frames.shape[1] > _FEWEST_FRAMES:
            _fill_frames(own_action[inner], block, frames[:width])
            _fill_frames(own_state[inner], block, frames[width:])
            _compare(own_time[edge::block], frames, columns, block, step_s, partners, pairs, summary, of_action[number])
            if summary.kind == TARGET and _is_copy(own_action[inner], own_state[inner], partners[0]):
                summary.kind = COPY


@compiled
def _usual_step(time: Array) -> float:
    """The mean time between rows, without the gaps. Unlike the median, it suits rows that arrive in bursts."""
    total, count = time[-1] - time[0], len(time) - 1
    longest = _GAP_STEPS * total / count
    for row in range(1, len(time)):
        if time[row] - time[row - 1] > longest:
            total, count = total - (time[row] - time[row - 1]), count - 1
    return float(total / count)


@compiled
def _leaps_at_an_end(state: Array, edge: int) -> bool:
    """Whether the state leaps near an end. A speed worked out from such a stale row is wild, but is not exported."""
    at_ends = inside = 0.0
    for row in range(1, len(state)):
        size = 0.0
        for column in range(state.shape[1]):
            step = abs(state[row, column] - state[row - 1, column])
            size += step if step > 0 else 0.0
        if edge < row < len(state) - edge:
            inside = max(inside, size)
        else:
            at_ends = max(at_ends, size)
    return at_ends > 1.5 * inside


@compiled
def _extent(values: Array) -> tuple[float, float]:
    """The lowest and highest of the values that are numbers. Infinite if none is."""
    low, high = math.inf, -math.inf
    for value in values:
        low, high = value if value < low else low, value if value > high else high
    return low, high


@compiled
def _span(values: Array) -> float:
    low, high = _extent(values)
    return max(high - low, 0.0)


@compiled
def _landmarks(state: Array, columns: Array, channels: Array) -> None:
    """Each column's mean, and the start and end of each joint."""
    for column in range(len(channels)):
        total, count = 0.0, 0
        for value in state[:, column]:
            if not math.isnan(value):
                total, count = total + value, count + 1
        channels[column].mean = total / count
        if columns[column].is_joint:
            channels[column].start, channels[column].end = state[0, column], state[-1, column]


@compiled
def _resting_value(values: Array, column: int, found: Record) -> None:
    """The value of most rows, by Boyer and Moore's majority vote. A glance at a few rows rules out most columns."""
    step, repeats = len(values) // 8 + 1, len(values) < 2
    for row in range(step, len(values), step):
        repeats |= values[row] == values[row - step]
    candidate, votes = 0.0, 0
    for value in values if repeats else values[:0]:
        candidate = candidate if votes else value
        votes += 1 if value == candidate else -1
    below = equal = 0
    for value in values if votes > len(values) // 2 else values[:0]:
        below, equal = below + (value < candidate), equal + (value == candidate)
    found.column, found.value = column if equal else -1, candidate
    found.below, found.above = below / len(values), (len(values) - equal - below) / len(values)


@compiled
def _fill_frames(values: Array, block: int, frames: Array) -> None:
    """A frame is the mean of a block of rows."""
    for column in range(values.shape[1]):
        own, means = values[:, column], frames[column]
        for frame in range(len(means)):
            means[frame] = own[frame * block]
        if block > 1:
            for frame in range(len(means)):
                for row in range(frame * block + 1, (frame + 1) * block):
                    means[frame] += own[row]
                means[frame] /= block


@compiled
def _fill_speeds(time: Array, states: Array, speeds: Array) -> None:
    """A frame's speed is that until the next frame."""
    for frame in range(speeds.shape[1]):
        passed_s = time[frame + 1] - time[frame]
        per_s = 1 / passed_s if passed_s > 0 else 0.0
        for column in range(len(states)):
            speeds[column, frame] = (states[column, frame + 1] - states[column, frame]) * per_s


@compiled
def _best_fit(
    time: Array, signals: Array, columns: Array, frame_s: float, partners: Array
) -> tuple[bool, float, float]:
    """Tries the action as targets and as rates. Gives whether rates fit better, and the better fit's lag and misfit.

    The partners for targets are left in the first row, and those for rates in the second.
    """
    width = partners.shape[1]
    commands, states, speeds = signals[:width, :-1], signals[width : len(columns)], signals[len(columns) :, :-1]
    is_rate = False
    for column in columns[:width]:
        is_rate |= column.of_arm == 1 and column.is_rate == 1
    lag, misfit = (0.0, math.inf) if is_rate else best_lag(commands, states, columns, frame_s, partners[0])
    # A swinging joint's speed is like its position at another time, so a long lag counts against a fit.
    cost = misfit + 0.1 * abs(lag) * frame_s
    if cost > 0.03:
        _fill_speeds(time, states, speeds)
        rate_lag, rate_misfit = best_lag(commands, speeds, columns, frame_s, partners[1])
        if rate_misfit + 0.1 * abs(rate_lag) * frame_s < cost:
            return True, rate_lag, rate_misfit
    return is_rate, lag, misfit


@compiled
def _compare(
    time: Array,
    signals: Array,
    columns: Array,
    block: int,
    step_s: float,
    partners: Array,
    pairs: Array,
    summary: Record,
    channels: Array,
) -> None:
    """Describes how the state follows the action. `time` has an entry for each frame."""
    width, frame_s = len(channels), block * step_s
    commands, states = signals[:width, :-1], signals[width : len(columns), :-1]
    is_rate, lag, misfit = _best_fit(time, signals, columns, frame_s, partners)
    responses, chosen = signals[len(columns) :, :-1] if is_rate else states, partners[int(is_rate)]
    _fill_pairs(commands, responses, chosen, lag, pairs)
    gain = _gain(pairs)
    kind = NO_KIND if misfit > 0.6 else _rate_kind(gain, step_s) if is_rate else TARGET
    unit = step_s if kind == STEP else 1.0
    _describe(pairs, responses, columns, chosen, unit, channels)
    _describe_others(states, columns, channels)
    settling = int(_SETTLING_S / frame_s + (max(lag, 0.0) if misfit < 0.05 else 0.0)) + 1
    summary.unled, stop = _unled_motion(commands, states, columns, is_rate and kind != NO_KIND, settling)
    summary.unled_s = time[stop] - time[0] + (_STALE_S if stop else 0.0)
    if summary.unled > 0.05 and stop > _FEWEST_FRAMES:
        # Commands that were cut short fit until they stop. Those of another motion do not.
        _, early_lag, early_misfit = _best_fit(time, signals[:, :stop], columns, frame_s, partners)
        if early_misfit < misfit:
            lag, misfit = early_lag, early_misfit
    summary.kind, summary.fit, summary.gain = kind, 1 - misfit, gain / unit
    summary.lag_s = (lag + (0.5 if kind == SPEED else 0.0)) * frame_s


@compiled
def _fill_pairs(commands: Array, responses: Array, partners: Array, lag: float, pairs: Array) -> None:
    for column in range(len(commands)):
        xx = yy = xy = x = y = math.nan
        if partners[column] >= 0:
            xx, yy, xy, x, y = moments(commands[column], responses[partners[column]], lag, 1)
        pair = pairs[column]
        pair.command_variance, pair.response_variance, pair.covariance = xx, yy, xy
        pair.command_mean, pair.response_mean, pair.explained = x, y, explained(xx, yy, xy)


@compiled
def _gain(pairs: Array) -> float:
    """The size of the commands over that of their responses, from the columns that fit."""
    of_commands = of_responses = 0.0
    for pair in pairs:
        if pair.explained > 0.4:
            of_commands, of_responses = of_commands + pair.command_variance, of_responses + pair.response_variance
    return math.sqrt(of_commands / of_responses)


@compiled
def _rate_kind(gain: float, step_s: float) -> int:
    """Whether commands that are `gain` times the speeds are speeds, steps to the next row, or in another unit."""
    as_speed, as_step = abs(math.log(gain)), abs(math.log(gain / step_s))
    if min(as_speed, as_step) < math.log(2.2):
        return SPEED if as_speed < as_step else STEP
    return SCALED


@compiled
def _describe(pairs: Array, responses: Array, columns: Array, partners: Array, unit: float, channels: Array) -> None:
    """The gain, offset and error of each of the arm's commands. `unit` is the command for a response of 1."""
    most_xx = most_yy = 1e-18
    for pair in pairs:
        xx, yy = pair.command_variance, pair.response_variance
        most_xx, most_yy = xx if xx > most_xx else most_xx, yy if yy > most_yy else most_yy
    for column in range(len(pairs)):
        if partners[column] < 0:
            continue
        channel, pair = channels[column], pairs[column]
        is_partner = columns[column].is_sure == 1 or pair.explained > 0.8
        size = max(0.0, pair.command_variance / most_xx, pair.response_variance / most_yy if is_partner else 0.0)
        channel.error = math.sqrt((1 - pair.explained) * size)
        if pair.explained > 0.95 or partners[column] == columns[column].partner:
            channel.offset = pair.command_mean / unit - pair.response_mean
        if is_partner and pair.response_variance > _MOVES**2 * most_yy:
            ratio = (channel.high - channel.low) / unit / _span(responses[partners[column]])
            channel.gain = math.copysign(ratio, pair.covariance)


@compiled
def _describe_others(states: Array, columns: Array, channels: Array) -> None:
    """A gripper stalls on what it holds, so only its range is compared with its reading's."""
    for column in range(len(channels)):
        if not columns[column].of_arm and columns[column].partner >= 0:
            channel = channels[column]
            channel.gain = (channel.high - channel.low) / _span(states[columns[column].partner])


@compiled
def _unled_motion(commands: Array, states: Array, columns: Array, is_rate: bool, settling: int) -> tuple[float, int]:
    """How far the arm moves while its commands stand still, as a share of its range; and the frame at which they stop.

    A speed that is held on purpose is not zero, and does not last to the end.
    """
    width, frames = commands.shape
    farthest, stopped, first = 0.0, 0, 0
    for frame in range(1, frames + 1):
        changes = frame == frames
        for column in range(width):
            if changes:
                break
            changes = columns[column].of_arm == 1 and commands[column, frame] != commands[column, first]
        is_long = changes and frame - first > settling
        if is_long and (not is_rate or frame == frames or _all_zero(commands[:, first], columns)):
            moved = _widest_span(states[:, first + settling : frame], columns[width:])
            if moved > farthest:
                farthest, stopped = moved, first
        first = frame if changes else first
    return farthest / _widest_span(states, columns[width:]) if farthest else 0.0, stopped


@compiled
def _widest_span(states: Array, columns: Array) -> float:
    """Of the arm's columns."""
    widest = 0.0
    for column in range(len(states)):
        widest = max(widest, _span(states[column]) if columns[column].of_arm else 0.0)
    return widest


@compiled
def _all_zero(command: Array, columns: Array) -> bool:
    count = 0
    for column in range(len(command)):
        count += columns[column].of_arm == 1 and command[column] != 0
    return count == 0


@compiled
def _is_copy(action: Array, state: Array, partners: Array) -> bool:
    """Whether each of the arm's commands is the same row's reading, to the precision of a float32."""
    for column in range(action.shape[1]):
        for row in range(len(action) if partners[column] >= 0 else 0):
            reading = state[row, partners[column]]
            if abs(action[row, column] - reading) > 2e-7 * abs(reading):
                return False
    return True
