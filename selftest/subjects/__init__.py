"""The explainers that the suite is measured on, by origin."""
