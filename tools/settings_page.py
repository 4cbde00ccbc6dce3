"""Writes docs/settings.md from the settings' own descriptions: `python -m tools.settings_page`."""

from pathlib import Path

from pydantic import SecretStr

from fleetsift.store.settings import S3Settings
from fleetsift_common.settings import Settings

PAGE = Path(__file__).parent.parent / "docs" / "settings.md"
_HEAD = """# Settings

`fleetsift serve`, and the [commands that run beside it](operations.md), read these environment variables.
An option of the same name, such as `--port`, wins over its variable.

You need none of them to start. Everything then runs in one process, and is kept in the data folder. In a
[cluster](deploy.md), run `fleetsift setup` once, and give each role the servers that it uses:

| Role | Needs |
|---|---|
| `ingest` | `FLEETSIFT_KAFKA`, `FLEETSIFT_CATALOG`, `FLEETSIFT_BUCKET`; `FLEETSIFT_CURATOR` for feedback |
| `curator` | `FLEETSIFT_KAFKA`, `FLEETSIFT_CATALOG`, `FLEETSIFT_BUCKET`, `FLEETSIFT_SCORER` |
| `video` | `FLEETSIFT_CATALOG`, `FLEETSIFT_BUCKET` |
| `scorer` | No server |
"""
_SECTIONS = {
    "host": "The process",
    "tls_cert": "TLS and tokens\n\n[Credentials and TLS](security.md) explains these.",
    "episodes_per_s": "Limits\n\nEach replica counts for itself. A robot may send ten seconds' worth in one burst.",
    "kafka": "Kafka",
    "catalog": "Catalog and bucket",
    "scorer": "Scoring and releasing",
}
"""The heading that goes before each of these settings."""


def render():
    names = [name for name in Settings.model_fields if name not in S3Settings.model_fields]
    after_bucket = names.index("bucket") + 1
    names[after_bucket:after_bucket] = S3Settings.model_fields
    return _HEAD + "".join(_row(name, Settings.model_fields[name]) for name in names)


def _row(name, field):
    default = "" if isinstance(field.default, SecretStr) or field.default in (None, "", ()) else f"`{field.default}`"
    start = f"\n## {_SECTIONS[name]}\n\n| Variable | Default | Meaning |\n|---|---|---|\n" if name in _SECTIONS else ""
    return f"{start}| `FLEETSIFT_{name.upper()}` | {default} | {' '.join(field.description.split())} |\n"


if __name__ == "__main__":
    PAGE.write_text(render())
