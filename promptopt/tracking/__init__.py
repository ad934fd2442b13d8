"""MLflow as a view of the run folders, which hold the truth and from which it can be rebuilt."""

from promptopt.tracking.store import mlflow_module
from promptopt.tracking.tracker import Tracker, log_audit

__all__ = ["Tracker", "log_audit", "mlflow_module"]
