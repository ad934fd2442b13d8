"""The saved view that shows a search's trials by objective. Its format is internal to MLflow."""

import json
from collections.abc import Sequence
from typing import Any

from promptopt.tracking.content import slot_param

METRICS = ("objective", "pairs", "win_rate", "raw_win_rate", "length_ratio", "cost_ratio")
WIDTHS = {"metrics": 116, "params": 180}
MOST_SLOTS = 16


def page(experiment: str, parent: str) -> str:
    return f"/#/experiments/{experiment}/runs?workflowType=machine_learning&viewStateShareKey={parent}"


def save(client: Any, experiment: str, parent: str, slots: Sequence[str]) -> None:
    columns = [f"metrics.`{name}`" for name in METRICS]
    columns += [f"params.`{slot_param(slot)}`" for slot in slots[:MOST_SLOTS]]
    view = {
        "searchFilter": f"tags.`mlflow.parentRunId` = '{parent}'",
        "orderByKey": "metrics.`objective`",
        "orderByAsc": False,
        "selectedColumns": columns,
        "columnOrder": columns,
        "columnWidths": {name: WIDTHS[name.partition(".")[0]] for name in columns},
    }
    client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{parent}", json.dumps(view))
