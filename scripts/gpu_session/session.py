"""Runs jobs against a deadline, and records each result at once, so that a later command goes on from there."""

import json
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

PACK = Path(__file__).resolve().parents[1]
JOB_SECONDS = 240


class FailedError(Exception):
    """A result is wrong, or a program failed."""


class SkippedError(Exception):
    """The job cannot be done on this machine."""


class OutOfTimeError(Exception):
    """The job is left to the next command."""


@dataclass
class Step:
    """Each job returns what it has found, in words. Timed jobs have the machine to themselves."""

    name: str
    jobs: dict[str, Callable[[], str]]
    timed: bool = False


@dataclass
class Session:
    out: Path
    deadline: float
    rehearsal: bool
    target: str = "cuda"
    statuses: dict[str, str] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        self.out.mkdir(parents=True, exist_ok=True)
        self.log = self.out / ("rehearsal.jsonl" if self.rehearsal else "results.jsonl")
        if self.log.exists():
            self.statuses = {row["job"]: row["status"] for row in map(json.loads, self.log.read_text().splitlines())}

    def execute(self, *command: str | Path, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
        """Runs a program. If that takes too long, it is ended with the compilers that it has started."""
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise OutOfTimeError
        pipe = subprocess.PIPE
        with subprocess.Popen(command, cwd=cwd, stdout=pipe, stderr=pipe, text=True, start_new_session=True) as child:
            try:
                output, errors = child.communicate(timeout=min(left, JOB_SECONDS))
            except subprocess.TimeoutExpired:
                os.killpg(child.pid, signal.SIGTERM)
                if left < JOB_SECONDS:
                    raise OutOfTimeError from None
                raise FailedError(f"{Path(command[0]).name} gave no answer in {JOB_SECONDS} s") from None
        return subprocess.CompletedProcess(command, child.returncode, output, errors)

    def json_of(self, *command: str | Path) -> dict[str, Any]:
        """Runs a program that prints one JSON object. A report of failed cases is no error."""
        done = self.execute(*command)
        try:
            report: dict[str, Any] = json.loads(done.stdout)
        except json.JSONDecodeError:
            raise FailedError(f"{Path(command[0]).name} failed: {done.stderr.strip()}") from None
        if "error" in report:
            raise FailedError(report["error"])
        return report

    def smelt(self, *arguments: str | Path) -> dict[str, Any]:
        return self.json_of(PACK / "smelt", *arguments, "--json")

    def extend_target(self, name: str, **keys: object) -> str:
        """Writes a target that differs from the built-in one by some keys, and returns its folder."""
        folder = self.out / "targets" / name
        folder.mkdir(parents=True, exist_ok=True)
        manifest = {"version": 1, "name": name, "extends": "cuda-sim" if self.rehearsal else "cuda", **keys}
        (folder / "target.yaml").write_text(json.dumps(manifest))
        return str(folder)

    def run(self, step: Step) -> None:
        with ThreadPoolExecutor(1 if step.timed else len(os.sched_getaffinity(0))) as pool:
            list(pool.map(self.attempt, [f"{step.name}/{name}" for name in step.jobs], step.jobs.values()))

    def attempt(self, name: str, job: Callable[[], str]) -> None:
        start = time.monotonic()
        if name in self.statuses or start >= self.deadline:
            return
        try:
            status, found = "passed", job()
        except OutOfTimeError:
            return
        except SkippedError as error:
            status, found = "skipped", str(error)
        except FailedError as error:
            status, found = "FAILED", str(error)
        except Exception as error:  # A library of another version must not cost the other jobs their turn.
            status, found = "FAILED", repr(error)
        row = {"job": name, "status": status, "found": found, "seconds": round(time.monotonic() - start, 1)}
        with self.lock, self.log.open("a") as log:
            self.statuses[name] = status
            print(json.dumps(row), file=log)
            print(f"{status:8}{name}: {found}", flush=True)
