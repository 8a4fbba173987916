"""Explainers that a model wrote from public bug reports and the manual, without seeing the laws."""
