"""A family's decorator validates the claims, and leaves the function as it is."""

import pytest

import conformance


@pytest.mark.parametrize(
    ("claims", "message"),
    [
        ({"precision": "float16"}, "precision"),
        ({"max_features": 0}, "max_features"),
        ({"models": "linear"}, "models='linear'.*the valid values are .*'linear'"),
        ({"models": ["trees"]}, "tree_ensemble"),
        ({"sampled": "yes"}, "sampled"),
        ({"bias": 0.02}, "needs sampled=True"),
        ({"sampled": True, "budget": "samples"}, "must name a parameter"),
        ({"weighted": True}, "named 'weights'"),
    ],
)
def test_invalid_claim_raises_usage_error(claims, message):
    with pytest.raises(conformance.UsageError, match=message):
        conformance.shapley(**claims)(lambda model, x, background: x)


def test_decorated_function_keeps_its_behavior_and_metadata():
    @conformance.shapley(max_features=3)
    def explain(model, x, background, extra=1):
        """Mine."""
        return x + extra

    assert explain(None, 1, None, extra=2) == 3
    assert (explain.__name__, explain.__doc__) == ("explain", "Mine.")
