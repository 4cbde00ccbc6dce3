"""What the kernel takes and gives: the kinds of action, and records whose fields the cohort checks read back."""

from fleetsift.analysers.motion.kernel.records import F8, I8, record_type

UNKNOWN = 1e30
"""Stands for NaN, which a stored list cannot hold."""
KINDS = ("", "target", "copy", "speed", "step", "scaled")
NO_KIND, TARGET, COPY, SPEED, STEP, SCALED = range(len(KINDS))

COLUMN = record_type(
    of_arm=I8,
    is_joint=I8,  # It is a reading of one of the arm's joints.
    partner=I8,  # For an action's column, the state column that it probably commands, or -1.
    is_sure=I8,  # Their names say so, and no other is tried.
    is_rate=I8,  # It is named like a speed or a step.
)
PAIR = record_type(
    command_variance=F8, response_variance=F8, covariance=F8, command_mean=F8, response_mean=F8, explained=F8
)
"""A command and its response, at the best lag. NaN if the command has none."""
ACTION_CHANNEL = record_type(
    low=F8,
    high=F8,
    gain=F8,  # Its range over its response's, negative if they move oppositely. Unknown if the response hardly moves.
    offset=F8,  # Its mean less its response's. Per second for speeds and steps.
    error=F8,  # The motion that the fit leaves unexplained, as a share of that of the arm's busiest column.
)
STATE_CHANNEL = record_type(mean=F8, start=F8, end=F8)
"""The start and end are known only for the arm's joints."""
RESTING = record_type(column=F8, value=F8, below=F8, above=F8)
"""A value that a column has in most rows, and the shares of the rows on either side of it. The column is -1 if none."""
SUMMARY = record_type(first=I8, stop=I8, kind=I8, fit=F8, lag_s=F8, gain=F8, unled=F8, unled_s=F8)
"""An episode's rows in the batch, and the results that analyser.py describes."""
