"""The traces of an MLflow experiment, as rows."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from promptopt.data.tables.table import Records
from promptopt.errors import InputError, PromptoptError
from promptopt.spec.expected import parsed
from promptopt.spec.redaction import redact

LATEST = 2000
PAGE = 100


def records(name: str) -> Records:
    """A row has the trace's inputs, its output as `logged_answer`, and the expectations that people gave."""
    from promptopt.tracking import mlflow_module

    mlflow = mlflow_module()
    try:
        client = mlflow.MlflowClient()
        # A path cannot keep the leading slash of a Databricks name.
        experiment = client.get_experiment_by_name(name) or client.get_experiment_by_name(f"/{name}")
        if experiment is None:
            raise InputError(f"traces:/{name}: MLflow has no such experiment. Check MLFLOW_TRACKING_URI.")
        return list(enumerate(map(_row, islice(_traces(client, experiment.experiment_id), LATEST)), 1))
    except mlflow.MlflowException as error:
        raise PromptoptError(f"traces:/{name}: MLflow failed: {redact(str(error))}") from None


def _traces(client: Any, experiment: str) -> Iterator[Any]:
    token = None
    while True:
        page = client.search_traces(
            locations=[experiment], max_results=PAGE, order_by=["timestamp_ms DESC"], page_token=token
        )
        yield from page
        if not (token := page.token):
            return


def _row(trace: Any) -> dict[str, Any]:
    inputs, output = (parsed(text or "") for text in (trace.data.request, trace.data.response))
    if isinstance(output, dict) and output.get("choices"):
        output = output["choices"][0].get("message", {}).get("content")
    expected = {one.name: one.value for one in trace.search_assessments(type="expectation")}
    return {
        "logged_answer": output,
        **(inputs if isinstance(inputs, dict) else {"input": inputs}),
        **expected,
    }
