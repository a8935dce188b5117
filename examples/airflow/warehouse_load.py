"""Loads yesterday's files with dunnage, one task for each table, and then checks the tables.

For Airflow 3. The workers need `dunnage` on their PATH.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pendulum
import yaml
from airflow.providers.standard.hooks.subprocess import SubprocessHook
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, BaseOperator, Context, task
from airflow.sdk.exceptions import AirflowException, AirflowFailException
from airflow.timetables.trigger import CronTriggerTimetable

CONFIG = Path(os.environ.get("DUNNAGE_DAG_CONFIG", "/etc/dunnage/dunnage.yaml"))
NOTIFY = ["--notify"] if "SLACK_WEBHOOK_URL" in os.environ else []

# The run's own date, so that a run cleared next week loads the same day. One started by hand may have no logical date.
TODAY = "(dag_run.logical_date or dag_run.run_after) | ds"
YESTERDAY = "{{ macros.ds_add(" + TODAY + ", -1) }}"

# These exits would only come again. Every other one is retried, which is safe: a load that did commit is not repeated.
NEEDS_A_PERSON = {1: "a check failed", 2: "wrong usage or configuration", 3: "refused by a guard"}


class DunnageOperator(BaseOperator):
    """Runs dunnage, and lets its exit code decide whether to retry. BashOperator would retry a refusal too."""

    template_fields = ("arguments",)

    def __init__(self, *, arguments: list[str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.arguments = arguments
        self.hook: SubprocessHook | None = None

    def execute(self, context: Context) -> None:
        self.hook = SubprocessHook()
        code = self.hook.run_command(["dunnage", "--config", str(CONFIG), *self.arguments]).exit_code
        if code in NEEDS_A_PERSON:
            raise AirflowFailException(f"dunnage exited with {code}: {NEEDS_A_PERSON[code]}")
        if code != 0:
            raise AirflowException(f"dunnage exited with {code}")

    def on_kill(self) -> None:
        if self.hook:
            self.hook.send_sigterm()


@task
def broken_schema_file(path: str) -> None:
    raise AirflowFailException(f"{path} cannot be read, or names no table; `dunnage check` says why")


def schema_files() -> Iterator[tuple[str, Path]]:
    """The files that dunnage reads, each with a name that is fit for a task."""
    folder = CONFIG.parent / yaml.safe_load(CONFIG.read_bytes()).get("schemas", "schemas")
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() in (".yaml", ".yml") and not path.name.startswith("."):
            yield re.sub(r"[^\w-]", ".", str(path.relative_to(folder).with_suffix(""))), path


with DAG(
    "warehouse_load",
    schedule=CronTriggerTimetable("0 6 * * *", timezone="UTC"),
    start_date=pendulum.datetime(2024, 1, 1, tz="UTC"),
    catchup=False,
    max_active_runs=1,
    max_active_tasks=4,
    default_args={"retries": 2},
):
    check = DunnageOperator(
        task_id="check",
        arguments=["check", "--since", "2d", "--until", "today", *NOTIFY],
        trigger_rule="all_done",
    )
    # Airflow judges a run by its last tasks. With only the check there, a run whose loads failed could be green.
    loaded = EmptyOperator(task_id="loaded")

    for name, path in schema_files():
        try:
            spec = yaml.safe_load(path.read_bytes())
            table = str(spec["table"])
        except (OSError, yaml.YAMLError, KeyError, TypeError):
            # An error here would stop every table.
            broken_schema_file.override(task_id=f"load.{name}")(str(path)) >> [check, loaded]
            continue
        if spec.get("source") and not spec.get("loaded_by"):
            day = ["--date", YESTERDAY] if spec.get("dated") else []
            load = DunnageOperator(task_id=f"load.{name}", arguments=["load", table, *day, "--yes"])
            load >> [check, loaded]
