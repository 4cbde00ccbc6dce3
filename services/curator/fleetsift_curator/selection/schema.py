"""The columns that selection adds. They stand apart so that writing a table need not load the rest."""

import pyarrow as pa

VERDICTS = ("accepted", "rejected", "invalid")
VERDICT_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("verdict", "reason", "detail")),
        ("consistent", pa.bool_()),
        ("cohort_task", pa.string()),
        ("cost", pa.float64()),
        ("standing", pa.float64()),
        ("set", pa.int64()),
    ]
)
