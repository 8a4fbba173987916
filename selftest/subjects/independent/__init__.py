"""Explainers that a model wrote from the public contract alone, without seeing the laws."""
