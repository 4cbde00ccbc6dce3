"""The defects of one episode. docs/method.md gives the rules; each constant is part of one."""

from fleetsift_client.episode import Array
from fleetsift_scorer.kernel.jit import Record, step
from fleetsift_scorer.kernel.layout import GAP, IGNORED_COMMANDS, JUMP, SPIKE, STUCK, TIME_BACKWARDS
from fleetsift_scorer.kernel.rows import any_outside, any_step_over, extent

CLOCK_NOISE_S = 0.001
GAP_S = 0.4
GAP_STEPS = 3.0
MOVED = 5.0
"""In units of a channel's `still`."""
STUCK_S = 0.4
SPEED_ALLOWANCE = 1.5
JITTER_S = 0.02
LARGE = 10.0
"""In units of `still`: the least step that is judged by those around it."""
SPIKE_S = 0.2
"""A spike that takes this long must be twice LARGE."""
STANDS_OUT = 3.0
ISOLATED_S = 0.25
AROUND_S = 0.1
COMMAND_LAG_S = 0.25
COMMANDED = 20.0
TRACKING = 50.0


@step
def report(finding: Record, channel: int, time_s: float, value: float, limit: float, lasted_s: float) -> None:
    """Keep the earliest."""
    if not finding.found or time_s < finding.time_s:
        finding.found, finding.channel, finding.time_s = 1, channel, time_s
        finding.value, finding.limit, finding.lasted_s = value, limit, lasted_s


@step
def check_clock(time: Array, findings: Array) -> bool:
    """Make the times count from zero and never fall. False if they fall by more than a clock's noise."""
    origin, latest = time[0], 0.0
    noise = min(CLOCK_NOISE_S, abs(time[-1] - origin) / len(time) / 2)
    for i in range(len(time)):
        now = min(max(time[i] - origin, -1e300), 1e300)  # The difference can overflow.
        if now < latest - noise:
            report(findings[TIME_BACKWARDS], 0, latest, latest - now, noise, 0.0)
            return False
        time[i] = latest = max(latest, now)
    return True


@step
def worst_outside(values: Array, channel: Record) -> int:
    """The sample farthest outside the channel's range, or -1."""
    worst, excess = -1, 0.0
    if any_outside(values, channel.lower, channel.upper):
        for i in range(len(values)):
            beyond = max(channel.lower - values[i], values[i] - channel.upper)
            if beyond > excess:
                worst, excess = i, beyond
    return worst


@step
def _longest_step(time: Array) -> float:
    return float(max(GAP_S, GAP_STEPS * time[-1] / len(time)))


@step
def check_gaps(time: Array, motion: Array, first: int, channels: Array, findings: Array) -> None:
    longest = _longest_step(time)
    for i in range(1, len(time)):
        if time[i] - time[i - 1] > longest:
            for c in range(len(channels)):
                moved = abs(motion[c, first + i] - motion[c, first + i - 1])
                if moved > MOVED * channels[c].still:
                    report(findings[GAP], c, time[i - 1], moved, longest, time[i] - time[i - 1])


@step
def check_steps(time: Array, values: Array, c: int, channel: Record, findings: Array) -> None:
    """Find jumps, and readings that stick and then leap. A held reading has had all the hold in which to move."""
    speed, usual_s, moved = SPEED_ALLOWANCE * channel.max_speed, time[-1] / len(time), MOVED * channel.still
    if not any_step_over(values, min(moved, speed * JITTER_S)) or (channel.may_be_gripper and _is_switch(values)):
        return
    changed = 0
    for i in range(1, len(values)):
        size = abs(values[i] - values[i - 1])
        if size == 0:
            continue
        stuck_s = time[i - 1] - time[changed]
        # A slow logger sees too little of a freeze, so after three repeats the step that ends it counts too.
        held_s = stuck_s + (usual_s if i - changed > 3 else 0.0)
        if held_s >= STUCK_S and size > moved and _is_leap(time, values, i, usual_s):
            report(findings[STUCK], c, time[changed], size, moved, held_s)
        # A joint that has never moved may have been truly still, so it gets no such allowance.
        since = i - 1 if changed == 0 and stuck_s >= STUCK_S else changed
        had_s, large = max(time[i] - time[since], usual_s), size > LARGE * channel.still
        # A late sample explains some excess speed, but only where the joint is moving anyway.
        if size > speed * (had_s + JITTER_S) or (
            large and size > channel.max_speed * had_s and _is_isolated(time, values, i)
        ):
            report(findings[JUMP], c, time[i], size, channel.max_speed, time[i] - time[since])
        elif large:
            _check_spike(time, values, i, usual_s, c, channel, findings)
        changed = i


@step
def _is_switch(values: Array) -> bool:
    """Whether nearly every reading is at one end of the range or the other."""
    low, high = extent(values)
    near, between = (high - low) / 10, 0
    for value in values:
        between += (value > low + near) & (value < high - near)
    return between * 5 < len(values)


@step
def _is_isolated(time: Array, values: Array, i: int) -> bool:
    """Whether the step to sample i stands out from those nearby, and is over the joint's travel to either side."""
    first, last = i - 1, i
    while first > 0 and time[i - 1] - time[first] < ISOLATED_S:
        first -= 1
    while last + 1 < len(time) and time[last] - time[i] < ISOLATED_S:
        last += 1
    before, after = extent(values[first:i]), extent(values[i : last + 1])
    travel = max(before[1] - before[0], after[1] - after[0])
    return bool(abs(values[i] - values[i - 1]) > max(travel, STANDS_OUT * _nearby_step(time, values, i - 1, i)))


@step
def _check_spike(time: Array, values: Array, i: int, usual_s: float, c: int, channel: Record, findings: Array) -> None:
    """Find a reading that leaves at sample i and is back within two samples, by steps far larger than any nearby.

    At a low rate that is within the joint's top speed. How far an arm can go and return grows with the time squared.
    """
    for back in range(i + 1, min(i + 3, len(values))):
        away, home = values[i] - values[i - 1], values[back] - values[back - 1]
        size, lasted_s = min(abs(away), abs(home)), max(time[back] - time[i - 1], (back - i + 1) * usual_s)
        if away * home < 0 and size > LARGE * channel.still * (1 + (lasted_s / SPIKE_S) ** 2):
            nearby = _nearby_step(time, values, i - 1, back)
            if size > STANDS_OUT * nearby:
                report(findings[SPIKE], c, time[i], size, nearby, lasted_s)


@step
def _nearby_step(time: Array, values: Array, before: int, after: int) -> float:
    return float(max(_largest_step(time, values, before, -1), _largest_step(time, values, after, 1)))


@step
def _largest_step(time: Array, values: Array, start: int, direction: int) -> float:
    """Among the next two in one direction, or more if the rate is high."""
    largest, i = 0.0, start
    while 0 <= i + direction < len(values) and (abs(i - start) < 2 or abs(time[i] - time[start]) < AROUND_S):
        largest = max(largest, abs(values[i + direction] - values[i]))
        i += direction
    return largest


@step
def _is_leap(time: Array, values: Array, i: int, usual_s: float) -> bool:
    """An arm that sets off gathers speed. A reading that catches up is much faster than what follows it."""
    if time[i] - time[i - 1] > _longest_step(time):  # That is a gap.
        return False
    later = i
    while later + 1 < len(time) and time[later] - time[i] < AROUND_S:
        later += 1
    speed = abs(values[i] - values[i - 1]) / max(time[i] - time[i - 1], usual_s)
    return bool(speed * max(time[later] - time[i], usual_s) > 3 * abs(values[later] - values[i]))


@step
def check_commands(time: Array, motion: Array, commands: Array, first: int, channels: Array, findings: Array) -> None:
    """Find an arm whose readings all stay the same while its commands move. One joint alone may just be blocked."""
    for c in range(len(commands)):
        if not abs(commands[c, first] - motion[c, first]) < TRACKING * channels[c].still:
            return  # These are not positions to go to, but speeds or offsets.
    low = 0
    for high in range(1, len(commands) + 1):
        if high == len(commands) or channels[high].arm != channels[low].arm:
            _check_arm(time, motion, commands, first, low, high, channels, findings)
            low = high


@step
def _check_arm(
    time: Array, motion: Array, commands: Array, first: int, low: int, high: int, channels: Array, findings: Array
) -> None:
    changed = 0
    for i in range(1, len(time) + 1):
        if i < len(time) and repeats(motion[low:high], first + i):
            continue
        if time[i - 1] - time[changed] >= STUCK_S:
            due = i - 1
            while due > changed and time[i - 1] - time[due] < COMMAND_LAG_S:
                due -= 1
            for c in range(low, high):
                least, most = extent(commands[c, first + changed : first + due + 1])
                limit = COMMANDED * channels[c].still
                if most - least > limit:
                    lasted_s = time[i - 1] - time[changed]
                    report(findings[IGNORED_COMMANDS], c, time[changed], most - least, limit, lasted_s)
        changed = i


@step
def repeats(motion: Array, sample: int) -> bool:
    row = 0
    while row < len(motion) and motion[row, sample] == motion[row, sample - 1]:
        row += 1
    return row == len(motion)
