"""Measuring the judge."""
