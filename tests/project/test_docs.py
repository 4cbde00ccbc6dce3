"""The docs say what the product does."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest
import typer

from fleetsift.cli.main import build
from fleetsift_client import limits
from tools import settings_page
from tools.process import free_port

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "client" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Stands in for the robot of the README's example.
ARM = """
import math, time, types
start = None
def progress():
    return (time.monotonic() - start) / 2
def demonstrating():
    global start
    start = start or time.monotonic()
    time.sleep(0.01)
    return progress() < 1
arm = types.SimpleNamespace(positions=lambda: [(1 - math.cos(math.pi * progress())) / 4, -0.6, 0, -2.2, 0, 1.6, 0.8])
"""


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_option_that_a_page_names_exists(page):
    root = typer.main.get_command(build())
    for line in re.findall(r"(?:^|[`(]|-- )fleetsift ([a-z][^`#\n|)]*)", page.read_text(), re.MULTILINE):
        if line.startswith(("is ", "pack ")):
            continue
        command, words = root, line.split()
        while words and words[0] in getattr(command, "commands", ()):
            command = command.commands[words.pop(0)]
        assert command is not root, line
        options = {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}
        assert set(re.findall(r"(?<![\w-])--[a-z-]+", " ".join(words))) <= options | {"--help"}, line


def test_the_settings_page_is_current():
    assert settings_page.PAGE.read_text() == settings_page.render(), "run python -m tools.settings_page"


def test_the_stated_limits_are_the_real_ones():
    text = (ROOT / "docs" / "delivery.md").read_text()
    for figure in (
        f"{limits.EPISODE_BYTES >> 20} MiB",
        f"{limits.VIDEOS}; {limits.MEDIA_BYTES >> 30} GiB",
        f"{limits.SAMPLES:,}",
        f"{limits.JOINTS}",
        f"{limits.SERIES}; {limits.COLUMN_NAMES:,}; {limits.DIMENSIONS}",
        f"{limits.TAGS}",
        f"{limits.NAME_CHARACTERS} characters",
        f"{limits.TEXT_CHARACTERS:,} characters",
    ):
        assert f"| {figure} |" in text


def test_the_readmes_four_paths_work_as_written_and_so_does_the_buckets_query(tmp_path):
    usage = (ROOT / "README.md").read_text().partition("## Use it")[2]
    (tmp_path / "robot.py").write_text(ARM + blocks(usage, "python")[0].replace("7400", port := str(free_port())))
    script = "trap 'kill $(jobs -p); wait' EXIT\n" + "".join(blocks(usage, "sh")).replace("7400", port)
    env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "FLEETSIFT_PORT": port}
    done = subprocess.run(
        ["bash", "-ec", f"{script}{shlex.quote(sys.executable)} robot.py"],
        cwd=tmp_path,
        env=os.environ | env | {"FLEETSIFT_HTTP_PORT": "0"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    assert done.stdout.count("Accepted") == 1
    assert (tmp_path / "curated" / "report.html").exists()
    manifest = pq.read_table(tmp_path / "data" / "manifest.parquet")

    (query,) = blocks((ROOT / "docs" / "bucket.md").read_text(), "sql")
    (cohort,) = tmp_path.glob("fleetsift-data/bucket/curated/*/*")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(cohort)
        rows = duckdb.connect().execute(query).fetchall()
    assert {row[0] for row in rows} == set(manifest["episode_id"].to_pylist())
    assert {len(row[3]) for row in rows} == {7}


def test_the_demo_says_what_was_dropped_and_points_to_a_report(tmp_path):
    command = [sys.executable, "-m", "tools.demo", tmp_path / "demo"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "ranked_low" in done.stdout
    assert done.stdout.split()[-1] == (tmp_path / "demo" / "curated" / "report.html").as_uri()
    assert (tmp_path / "demo" / "curated" / "report.html").exists()
