"""The LIME laws for tables, texts and images: one test for each explainer and law."""

import conformance

test_lime_tabular = conformance.law_tests(family="lime_tabular")
test_lime_text = conformance.law_tests(family="lime_text")
test_lime_image = conformance.law_tests(family="lime_image")
