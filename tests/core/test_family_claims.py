"""Each family's decorator validates its own claims."""

import pytest

import conformance


@pytest.mark.parametrize(
    ("family", "claims", "message"),
    [
        ("surrogate", {"minimal": True}, "the surrogate claims are"),
        ("surrogate", {"models": ["voting_game"]}, "must name one of linear"),
        ("counterfactual", {"norm": 3}, "bad claim norm=3.*valid values are 0, 1, 2"),
        ("counterfactual", {"discrete": True}, "a parameter named 'integers'"),
        ("shapley", {"models": ["xgboost"]}, "bad claim models=.*valid values are 'additive'"),
        ("native", {"models": ["sklearn_tree"], "scale": "probability"}, "several_outputs=True"),
        ("native", {"game": "path", "scale": "probability"}, "margin of trees only"),
        ("network", {"complete": True, "steps": 9}, "'steps' needs method="),
        ("network", {"method": "grad_cam", "models": ["dense"]}, "needs convolutional"),
        ("network", {"method": "grad_cam"}, "a parameter named 'layer'"),
        ("owen", {"binary": True, "max_features": 1}, "at least 2"),
        ("lime_tabular", {"bins": "entropy"}, "a parameter named 'labels'"),
    ],
)
def test_invalid_claim_raises_usage_error(family, claims, message):
    with pytest.raises(conformance.UsageError, match=message):
        getattr(conformance, family)(**claims)(lambda *arguments: None)
