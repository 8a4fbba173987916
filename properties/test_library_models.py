"""The laws for fitted library models and PyTorch networks.

Their reference explainers run where the extras `native` and `network` are installed.
"""

import conformance

test_native = conformance.law_tests(family="native")
test_network = conformance.law_tests(family="network")
