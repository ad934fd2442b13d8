"""MLflow as a view of the run folders, which hold the truth and from which it can be rebuilt."""

from promptopt.reporting.tracking.store import mlflow_module
from promptopt.reporting.tracking.tracker import Tracker, log_audit

__all__ = ["Tracker", "log_audit", "mlflow_module"]
