"""`read`, `score`, `select` and `curate`. The commands of the same names call these; docs/python.md is the guide."""

import atexit
import logging
import shutil
import tempfile
import warnings
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, Unpack

import pyarrow as pa

from fleetsift.readers.read import Reader, ReadOptions
from fleetsift.util.streams import Progress, silently
from fleetsift_client.episode import Episode
from fleetsift_client.errors import FleetsiftError

if TYPE_CHECKING:
    from fleetsift.curation import Curation
    from fleetsift.datasets.options import ExportOptions
    from fleetsift.datasets.spill import EpisodeCache
    from fleetsift.selection.overrides import Override
    from fleetsift.selection.policy import Policy

Source: TypeAlias = str | Path | Episode | Iterable[str | Path | Episode] | Reader
"""Files, folders or episodes in memory, one or several; or what `read` returned."""
PolicyLike: TypeAlias = "str | Path | Policy | None"
DiscardLike: TypeAlias = float | Literal["auto"] | None
OverridesLike: TypeAlias = "str | Path | Mapping[str, Literal['keep', 'drop'] | Override] | None"
Note: TypeAlias = Callable[[str], None]

VERDICTS, REPORT, DATASET = _OUTPUTS = ("verdicts.csv", "report.html", "dataset")
_log = logging.getLogger("fleetsift")


class ReadKeywords(TypedDict, total=False):
    """The options for reading. docs/inputs.md describes each."""

    robot: str | None
    task: str | None
    operator: str | None
    rate: float | None
    time_unit: str | None
    joint_unit: str | None
    position_unit: str | None
    calibration: Path | None
    topics: Sequence[str]
    arrays: Mapping[str, str]
    jpeg_colours: Literal["rgb", "bgr"] | None
    robot_id: str | None
    variant: str | None
    tags: Mapping[str, str]
    roles: Sequence[str]


class CurateKeywords(ReadKeywords, total=False):
    """The options for reading, and those for exporting, which docs/training.md describes."""

    format: Literal["lerobot-v3", "lerobot-v2.1", "robomimic", "parquet"]
    fps: float | None
    keep_idle: bool
    rename: Mapping[str, str]
    drop: Collection[str]
    skip_mismatched: bool
    exact_image_stats: bool


class ExportError(FleetsiftError):
    """The dataset could not be written. The verdicts and the report were, and `result` holds them."""

    result: "Curation"


class Recordings(Reader):
    """What `read` returns. Each loop over it reads the episodes again, and warns of whatever cannot be read."""

    def __iter__(self) -> Iterator[Episode]:
        """The episodes with their videos. One that shared a file is cut into a temporary one, deleted at exit."""
        videos = Path(tempfile.mkdtemp(prefix="fleetsift-"))
        atexit.register(shutil.rmtree, videos, ignore_errors=True)
        return self.episodes(videos)

    def episodes(self, videos: Path | None = None, only: Container[str] | None = None) -> Iterator[Episode]:
        """The episodes without their videos, which is quicker, unless `videos` names a folder to cut them into."""
        yield from super().episodes(videos, only)
        for error in self.errors:
            warnings.warn(error, stacklevel=2)


def read(source: Source, **options: Unpack[ReadKeywords]) -> Recordings:
    """Open recordings in any supported format. Loop over the result for its episodes, or pass it on as a source."""
    if isinstance(source, Reader):
        raise FleetsiftError("these recordings are already open; give the options for reading to the first `read`")
    inputs = [source] if isinstance(source, str | Path | Episode) else source
    return Recordings(inputs, ReadOptions(**options), _log.info, require_episodes=True)


def score(
    source: Source,
    *,
    raw: bool = False,
    policy: PolicyLike = None,
    progress: Progress = silently,
    **options: Unpack[ReadKeywords],
) -> pa.Table:
    """Measure each episode and name its defects. Returns the score table, with a row for each episode.

    `raw` scores the samples without trimming or filtering. A `policy` that gives a task's goals adds `legibility`.
    """
    from fleetsift.analysers.scoring import score_episodes

    reader, goals = _reader(source, options), policy and _policy(policy, None)
    scores = score_episodes(progress(reader.episodes(), "Scoring", None), reader.profiles, raw, reader.filmed)
    if not goals:
        return scores
    from fleetsift.selection.legibility import with_legibility

    return with_legibility(scores, goals)


def select(
    scores: pa.Table | str | Path,
    *,
    policy: PolicyLike = None,
    discard: DiscardLike = None,
    overrides: OverridesLike = None,
    note: Note = _log.warning,
) -> pa.Table:
    """Decide which episodes to keep. Returns the same rows in the same order, with `verdict`, `reason` and `detail`.

    `scores` is a score table, or its .csv or .parquet file. `policy` is a TOML file or "paper", and `discard` replaces
    its share to discard, or is "auto" for only what is clearly worse. `overrides` are people's decisions: a CSV file,
    or "keep" or "drop" by episode id or source.
    """
    from fleetsift.analysers.score_tables import read_table

    table = read_table(scores) if isinstance(scores, str | Path) else pa.table(scores)
    return _selected(table, _policy(policy, discard), _overrides(overrides), _labels(overrides), note).verdicts


def curate(
    source: Source,
    out: str | Path,
    *,
    policy: PolicyLike = None,
    discard: DiscardLike = None,
    overrides: OverridesLike = None,
    raw: bool = False,
    evaluate: bool = False,
    progress: Progress = silently,
    note: Note = _log.warning,
    **options: Unpack[CurateKeywords],
) -> "Curation":
    """Score and select, then write verdicts.csv, report.html and a dataset of the accepted episodes in `out`.

    `evaluate` adds the result of `fleetsift evaluate` to the report. The other options are those of `read`, `score`
    and `select`, and those for exporting. Raises ExportError if only the dataset cannot be written.
    """
    from fleetsift.analysers.score_tables import write_table
    from fleetsift.analysers.scoring import score_episodes
    from fleetsift.datasets import destination
    from fleetsift.datasets.options import ExportOptions
    from fleetsift.datasets.spill import EpisodeCache

    reading: dict[str, Any] = dict(options)
    export = ExportOptions(
        **{each.name: reading.pop(each.name) for each in fields(ExportOptions) if each.name in options}
    )
    out, reader = Path(out), _reader(source, reading)
    rules = _policy(policy, discard), _overrides(overrides), _labels(overrides)
    destination.check_apart(out, reader.paths)
    destination.check_claimable(out, _OUTPUTS)
    destination.check_replaceable(out / DATASET)
    refuse_to_replace_overrides(out / VERDICTS, overrides)
    with closing(EpisodeCache(reader, out)) as cache:
        scores = score_episodes(progress(cache.first_reading(), "Scoring", None), reader.profiles, raw, reader.filmed)
        result = _selected(scores, *rules, note)
        result.errors = reader.errors
        destination.claim(out, _OUTPUTS)
        write_table(result.verdicts, out / VERDICTS)
        if evaluate:
            _evaluate(result, cache, progress)
        try:
            _write_datasets(result, cache, out / DATASET, export, progress, note)
        finally:  # The report comes last, since it says what became of the export.
            _write_report(result, cache, out / REPORT, raw)
    return result


def refuse_to_replace_overrides(verdicts: Path, overrides: OverridesLike) -> None:
    """People often add their decisions to a verdict table, and the next run must not write over them."""
    if isinstance(overrides, str | Path) and verdicts.exists() and verdicts.samefile(overrides):
        raise FleetsiftError(f"verdicts would replace your decisions in {verdicts}; give --overrides a copy of it")


def _reader(source: Source, options: Mapping[str, Any]) -> Reader:
    return source if isinstance(source, Reader) and not options else read(source, **options)


def _policy(policy: PolicyLike, discard: DiscardLike) -> "Policy":
    from fleetsift.selection.policy import Policy, load_policy

    if not isinstance(policy, Policy):
        return load_policy(policy, discard)
    return policy if discard is None else policy.with_discard(discard)


def _overrides(overrides: OverridesLike) -> "dict[str, Override]":
    from fleetsift.selection.overrides import Override, read_overrides

    if isinstance(overrides, str | Path):
        return read_overrides(Path(overrides))
    return {key: each if isinstance(each, Override) else Override(each) for key, each in (overrides or {}).items()}


def _labels(overrides: OverridesLike) -> dict[str, dict[str, str]]:
    from fleetsift.selection.overrides import read_labels

    return read_labels(Path(overrides)) if isinstance(overrides, str | Path) else {}


def _selected(
    scores: pa.Table, policy: "Policy", overrides: "dict[str, Override]", labels: dict[str, dict[str, str]], note: Note
) -> "Curation":
    from fleetsift.curation import Curation
    from fleetsift.selection.overrides import with_labels

    scores, unused = with_labels(scores, labels)
    if unused:
        note(f"{len(unused)} of the new labels name no episode's id or source: {', '.join(unused[:5])}")
    result = Curation(scores, policy, overrides)
    for sentence in (*result.unused_rules(), *result.notes):
        note(sentence)
    return result


def _evaluate(result: "Curation", cache: "EpisodeCache", progress: Progress) -> None:
    from fleetsift.evaluate import evaluate

    episodes = cache.episodes(result.verdicts["episode_id"].to_pylist())
    result.evaluation = evaluate(episodes, result.verdicts, cache.reader.profiles, progress=progress)


def _write_report(result: "Curation", cache: "EpisodeCache", path: Path, raw: bool) -> None:
    from fleetsift.analysers.scoring import LocalScorer
    from fleetsift.report import write_report

    write_report(path, result, cache.episodes, LocalScorer(cache.reader.profiles, raw=raw), cache.reader.filmed)
    result.report = path


def _write_datasets(
    result: "Curation", cache: "EpisodeCache", folder: Path, options: "ExportOptions", progress: Progress, note: Note
) -> None:
    from fleetsift.datasets.export import export_accepted, left_out_warning

    try:
        reports = export_accepted(cache, result.accepted, folder, options, progress)
    except BaseException as error:
        result.export_error = str(error) or "it was interrupted"
        if folder.exists():
            note(f"{folder} is still that of the run before, and may not match the new verdicts")
        if not isinstance(error, FleetsiftError | OSError):
            raise
        failure = ExportError(str(error))
        failure.result = result
        raise failure from error
    result.datasets = {folder / part: report for part, report in reports.items()}
    for path, report in result.datasets.items():
        if report.left_out:
            note(left_out_warning(report, path))
