"""Running programs, and reporting their figures against the targets."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
TARGET = Path(os.environ["DUNNAGE_TARGET"])
DUNNAGE = TARGET / "release/dunnage"
ROUNDS = 5

# With no configuration, cache or ledger notes but the benchmark's own.
HOME = tempfile.TemporaryDirectory(prefix="dunnage-bench-")
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")} | {"HOME": HOME.name}


@dataclass
class Run:
    seconds: float
    answer: Any
    megabytes: float = 0


def process(command: list[str | Path], **variables: str) -> Run:
    """From its start to its exit. The peak memory of a child includes ours, so this process imports little."""
    started = time.perf_counter()
    with tempfile.TemporaryFile() as errors:
        child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, cwd=HOME.name, env=ENVIRONMENT | variables)
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        if child.returncode not in (0, 1) or not output:
            errors.seek(0)
            sys.exit(f"{command[:3]} exited with {child.returncode}:\n{errors.read().decode()}")
    return Run(seconds, json.loads(output), usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)


def dunnage(*arguments: str | Path, cache: bool = False, **variables: str) -> Run:
    return process([DUNNAGE, *arguments, "--json", *([] if cache else ["--no-cache"])], **variables)


def peer(name: str, argument: str | Path) -> Run:
    return Run(**process([sys.executable, "-B", HERE / "peers.py", name, argument]).answer)


def race(runners: dict[str, Callable[[], Run]], rounds: int = ROUNDS) -> dict[str, Run]:
    """Each one's best time and worst memory. They take turns, so that a busy minute slows all alike."""
    runs: dict[str, list[Run]] = {name: [] for name in runners}
    for _ in range(rounds):
        for name, runner in runners.items():
            runs[name].append(runner())
    return {
        name: Run(min(run.seconds for run in all), all[-1].answer, max(run.megabytes for run in all))
        for name, all in runs.items()
    }


def lake(kind: str, files: int, rows: int, codec: str = "snappy") -> Path:
    """Written once, and kept in the target folder."""
    folder = TARGET / "bench" / f"{kind}-{files}x{rows}-{codec}"
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as drafts:
            draft = Path(drafts, "lake")
            subprocess.run([sys.executable, "-B", HERE / "data.py", kind, draft, str(files), str(rows), codec], check=True)
            draft.rename(folder)
    return folder


def times(title: str, runs: dict[str, Run]) -> None:
    print(f"\n{title}: " + ", ".join(f"{name} {run.seconds:.2f} s" for name, run in runs.items()), flush=True)


def at_most(what: str, figure: float, target: float, unit: str) -> None:
    print(f"  {'met   ' if figure <= target else 'MISSED'} {what}: {figure:,.2f}{unit} (at most {target:g})", flush=True)


def at_least(what: str, figure: float, target: float, unit: str) -> None:
    print(f"  {'met   ' if figure >= target else 'MISSED'} {what}: {figure:,.2f}{unit} (at least {target:g})", flush=True)


def same(what: str, ours: object, theirs: object) -> None:
    """A fast wrong answer is not a figure."""
    if ours != theirs:
        sys.exit(f"{what} differ:\n{ours}\n{theirs}")
