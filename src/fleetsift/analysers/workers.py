"""Runs analysers in worker processes, so that a crash or a hang costs only the call that it happens in.

`multiprocessing` is not used: its pools fail every call when one process dies, and it runs the user's script again.
"""

import faulthandler
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from fleetsift.analysers.base import Analyser, Results
from fleetsift.analysers.registry import BUILT_IN
from fleetsift.errors import Unavailable
from fleetsift.readers.recording import Camera, NoVideo
from fleetsift.robots.profiles import Profiles, load_profile
from fleetsift.robots.roles import with_own_roles
from fleetsift_client.episode import Episode
from fleetsift_client.errors import FleetsiftError

Cameras = Mapping[str, Mapping[str, Camera]]
"""By episode id and camera name, the functions that make videos which are not yet files of their own."""

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


class AnalyserFailed(Exception):
    """An analyser raised, crashed or hung. The message says which, for the episode's note."""


class _Crashed(AnalyserFailed):
    """The worker process died before its time limit."""


def run_here(analyser: Analyser, episodes: Sequence[Episode], cameras: Cameras, scratch: Path | None) -> pa.Table:
    """The analyser's results, computed in this process. Videos that must be made go in the folder `scratch`."""
    try:
        episodes = [with_own_roles(each, analyser.profiles) for each in episodes]
        if scratch:
            episodes = [_with_videos(each, cameras.get(each.id, {}), scratch) for each in episodes]
        results = Results(analyser, len(episodes))
        if not analyser.video or any(each.videos for each in episodes):
            analyser.analyse(episodes, results)
        return results.table(episodes)
    except Exception as error:
        if isinstance(error, ImportError | OSError | MemoryError) and type(analyser) in BUILT_IN:
            raise  # The machine is at fault, and every episode would be blamed.
        cause = str(error) if isinstance(error, FleetsiftError) else f"{type(error).__name__}: {error}"
        raise AnalyserFailed(cause) from error


def _with_videos(episode: Episode, cameras: Mapping[str, Camera], scratch: Path) -> Episode:
    videos = dict(episode.videos)
    for index, (name, make) in enumerate(cameras.items()):
        try:
            videos[name] = make(scratch / f"{index}.mp4")
        except (FileNotFoundError, NoVideo):
            continue  # The dataset came without this camera's files, or they hold depth.
        except Exception as error:
            raise FleetsiftError(f"camera {name}: {error}") from error
    return replace(episode, videos=videos)


class Workers:
    """A pool with a process for each thread that calls it at once. Processes start when they are first needed."""

    def __init__(self) -> None:
        self._idle: list[_Worker] = []

    def run(self, analyser: Analyser, episodes: Sequence[Episode], cameras: Cameras, limit_s: float) -> pa.Table:
        """As `run_here`. A crash is tried again, since something else may have killed the process."""
        with suppress(_Crashed):
            return self._attempt(analyser, episodes, cameras, limit_s)
        return self._attempt(analyser, episodes, cameras, limit_s)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _attempt(self, analyser: Analyser, episodes: Sequence[Episode], cameras: Cameras, limit_s: float) -> pa.Table:
        try:
            worker = self._idle.pop()
        except IndexError:
            worker = _Worker()
        setup = (type(analyser), tuple(profile.path for profile in analyser.profiles.own), analyser.raw)
        with TemporaryDirectory(prefix="fleetsift-") as scratch:
            answer = worker.call((setup, episodes, cameras, Path(scratch) if analyser.video else None), limit_s)
        self._idle.append(worker)
        if isinstance(answer, Exception):
            raise answer
        return answer


class _Worker:
    """One process. Requests and answers are pickled over its standard input and output."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_ONE_THREAD | os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C would otherwise look like a crash.
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._answers = self._process.stdin, self._process.stdout
        if not self._answers.read(1):
            raise Unavailable("scorer", f"a worker process ended as it started, with status {self.close()}")

    def call(self, request: object, limit_s: float) -> Any:
        started = time.monotonic()
        try:
            pickle.dump((request, limit_s), self._requests, pickle.HIGHEST_PROTOCOL)
            self._requests.flush()
            return pickle.load(self._answers)
        except (OSError, EOFError, pickle.UnpicklingError):
            status = self.close()
        if time.monotonic() - started >= limit_s:
            raise AnalyserFailed(f"it had not finished after {limit_s:.0f} s")
        raise _Crashed(f"its process crashed or ran out of memory (status {status})")

    def close(self) -> int:
        self._process.kill()
        with suppress(OSError):
            self._requests.close()
        self._answers.close()
        return self._process.wait()


def serve() -> None:
    """The worker process: answers requests until its parent closes the pipe or dies."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What an analyser prints must not mix with the answers.
    answers.write(b"\n")
    with Path(os.devnull).open("w") as nowhere, suppress(EOFError, BrokenPipeError):
        while True:
            answers.flush()
            request, limit_s = pickle.load(sys.stdin.buffer)
            # This watchdog ends the process even while C code holds the interpreter, and even if the parent is gone.
            faulthandler.dump_traceback_later(limit_s, exit=True, file=nowhere)
            answer = _answer(*request)
            faulthandler.cancel_dump_traceback_later()
            pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)


def _answer(setup: tuple[Any, ...], episodes: Sequence[Episode], cameras: Cameras, scratch: Path | None) -> object:
    try:
        return run_here(_analyser(*setup), episodes, cameras, scratch)
    except AnalyserFailed as error:
        return error
    except MemoryError:
        return AnalyserFailed("it ran out of memory")
    except Exception as error:
        return FleetsiftError(f"the {setup[0].name} analyser cannot run here: {error!r}")


@cache
def _analyser(kind: type[Analyser], profile_folders: tuple[Path, ...], raw: bool) -> Analyser:
    profiles = Profiles()
    profiles.own = list(map(load_profile, profile_folders))
    return kind(profiles, raw)
