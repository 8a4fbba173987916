"""The laws of interactions and of Owen, grouped and Banzhaf values."""

import conformance

test_interactions = conformance.law_tests(family="interactions")
test_owen = conformance.law_tests(family="owen")
test_grouped = conformance.law_tests(family="grouped")
test_banzhaf = conformance.law_tests(family="banzhaf")
