"""Runs a check in this process, for the tests of single families."""

import conformance


def run_quick_check(explainer, **options):
    return conformance.check(explainer, profile="quick", isolate=False, **options)


def get_statuses(report):
    return {verdict.law_name: verdict.status for verdict in report.results}


def measure_medians(explainer, law):
    """Return the median of each measurement of `law`, under the default profile."""
    (verdict,) = conformance.check(explainer, laws=law, isolate=False).results
    return [measurement.median for measurement in verdict.measurements]
