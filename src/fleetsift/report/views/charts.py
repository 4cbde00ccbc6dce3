"""Charts as plotly.js takes them. Plain dictionaries are hundreds of times quicker to build than plotly's objects.

A colour may be a variable of the style sheet, such as "--accepted"; static/charts.js resolves it and adds the theme.
"""

import html
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Json = dict[str, Any]


def chart(data: Sequence[Json], height: int, steps: Sequence[Json] = (), **layout: Any) -> Json:
    """`steps` has, for each position of the discard slider, what to change in each trace and in the layout."""
    return {"data": data, "layout": {"height": height, **layout}, "steps": steps}


def axis(title: str, **options: Any) -> Json:
    return {"title": {"text": title}, **options}


def text(name: str) -> str:
    """plotly reads tags, links among them, in any label."""
    return html.escape(name, quote=False)


def numbers(values: ArrayLike, decimals: int = 4) -> list[float | None]:
    """Rounded to keep pages small. What is not finite becomes a break in the line."""
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = np.round(np.asarray(values, np.float64), decimals).tolist()
    return [value if math.isfinite(value) else None for value in rounded]


def marker_line(x: float, label: str, colour: str, row: int = 0, on_left: bool = False) -> tuple[Json, Json]:
    """The shape and the annotation of an upright line. Labels in different rows do not overlap."""
    line = {"color": colour, "width": 1.5, "dash": "dash"}
    shape = {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "line": line}
    place = {"x": x, "yref": "paper", "y": 1, "yanchor": "top", "yshift": -16 * row}
    place |= {"xanchor": "right", "xshift": -3} if on_left else {"xanchor": "left", "xshift": 3}
    return shape, place | {"text": text(label), "showarrow": False, "bgcolor": "--card", "font": {"color": colour}}
