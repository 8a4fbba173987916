"""Renders verdict records as a page, scripts and terminal text. It runs no explainer."""
