"""The policy's extra limits: each rejects one tail of one metric, however the episodes there rank."""

import numpy as np

from fleetsift_curator.selection import groups
from fleetsift_curator.selection.findings import Finding, figures, worded
from fleetsift_curator.selection.rules import Limit
from fleetsift_curator.selection.sheet import Sheet


def beyond_limit(sheet: Sheet, limit: Limit) -> Finding:
    values = sheet.numbers(limit.metric)
    sign, share = (1, limit.quantile) if limit.side == "above" else (-1, 1 - limit.quantile)
    bound = sign * groups.quantile(sign * values, sheet.peers(limit.metric), share)
    beyond = np.flatnonzero(sign * values > sign * bound)
    facts = figures(values[beyond], 5), figures(bound[beyond], 5)
    template = (
        f"Its {limit.metric} of {{}} is {limit.side} the limit of {{}}, the cohort's {limit.quantile:g} quantile."
    )
    return Finding(sheet.row[beyond], "rejected", "metric_limit", worded(template, *facts))
