"""One pytest test for each law, in any project: pytest examples"""

from my_explainer import textbook

import conformance

test_laws = conformance.law_tests(textbook)
