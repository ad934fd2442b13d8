"""MLflow, reports and config writers."""
