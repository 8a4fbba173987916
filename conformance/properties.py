"""Every law as a test, for use without a checkout: pytest --pyargs conformance.properties"""

from conformance.pytest_plugin import law_tests

test_laws = law_tests()
