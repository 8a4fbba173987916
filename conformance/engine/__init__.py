"""Evaluates laws on an explainer: search, shrink, reproduce and diagnose."""
