"""A server as a child process, on loopback, with its output in a file."""

import os
import random
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HOST = "127.0.0.1"
_taken = set()
# Linux ends a child with the thread that started it, so all are started from one that lasts.
_starter = ThreadPoolExecutor(1)
# Not preexec_fn, which can deadlock in a process that has threads. Changing the user clears the signal, so it is first.
_LAUNCH = """
import ctypes, os, pwd, signal, sys, warnings
user, *command = sys.argv[1:]
if user:
    os.setgid(pwd.getpwnam(user).pw_gid)
    os.setuid(pwd.getpwnam(user).pw_uid)
ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG
os.execvp(command[0], command)
"""


def free_port():
    """Below the range of outgoing connections, so that it is still free when its server restarts."""
    while True:
        port = random.SystemRandom().randrange(10_000, 32_000)
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        if port not in _taken:
            _taken.add(port)
            return port


def wait_until(condition, what, timeout_s=120.0):
    """Return the condition's first true value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout_s:g} s for {what}")
        time.sleep(0.05)
    return value


def http_ok(url, tls=None):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls))
    try:
        with opener.open(url, timeout=5):
            return True
    except OSError:
        return False


def peak_memory_mb(pid="self"):
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


class Process:
    """It can be killed and started again, on the same ports and data."""

    stop_signal = signal.SIGTERM

    def __init__(self, command, log, ready, env=None, user="", **popen):
        self.command, self.log, self.env = [str(part) for part in command], Path(log), dict(env or {})
        self._ready, self._user, self._popen, self._child = ready, user, popen, None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    @property
    def pid(self):
        return self._child.pid

    @property
    def running(self):
        return self._child is not None and self._child.poll() is None

    def output(self):
        return self.log.read_text(errors="replace")

    def start(self, wait=True):
        self.log.parent.mkdir(parents=True, exist_ok=True)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("FLEETSIFT_")}
        with self.log.open("ab") as log:
            self._child = _starter.submit(
                subprocess.Popen,
                [sys.executable, "-I", "-S", "-c", _LAUNCH, self._user, *self.command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=inherited | self.env,
                start_new_session=True,
                **self._popen,
            ).result()
        return self.wait_ready() if wait else self

    def wait_ready(self):
        def ready():
            if not self.running:
                raise RuntimeError(f"{self.log.stem} exited:\n{self.output()[-3000:]}")
            return self._ready()

        wait_until(ready, f"{self.log.stem} to be ready; see {self.log}", 180)
        return self

    def stop(self):
        """Ask it to end, and return its exit status."""
        if self.running:
            self._child.send_signal(self.stop_signal)
        return self._child and self._child.wait(90)

    def kill(self):
        if self.running:
            os.killpg(self._child.pid, signal.SIGKILL)
            self._child.wait()

    def peak_memory_mb(self):
        return peak_memory_mb(self.pid)
