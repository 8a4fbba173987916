import conformance

FAULTS = {}


def make_fault_decorator(family):
    """Return a decorator that registers an explainer with the `law` it fails and its `cause`."""

    def register_fault(law, cause=None, **claims):
        def register_explainer(function):
            explainer = getattr(conformance, family)(**claims)(function)
            FAULTS[f"{family}.{function.__name__}"] = explainer, f"{family}.{law}", cause
            return explainer

        return register_explainer

    return register_fault
