"""Faults in explainers of PyTorch modules."""

import functools

from subjects.independent import network as independent

from .registry import make_fault_decorator

register_fault = make_fault_decorator("network")
register_dense_fault = functools.partial(register_fault, models=["dense"], layers=["ReLU", "Tanh"])
INTEGRATED_GRADIENTS_CLAIMS = {"method": "integrated_gradients"}
compute_occlusion = independent.single_occlusion


@register_dense_fault("values", method="occlusion")
def occluded_with_zero(model, inputs, baselines, targets):
    return compute_occlusion(model, inputs, 0 * baselines, targets)


@register_dense_fault("closed_form", **INTEGRATED_GRADIENTS_CLAIMS)
def gradient_at_the_end(model, inputs, baselines, targets):
    return (
        independent.halfway_gradient(model, inputs, inputs - 0.001 * (inputs - baselines), targets)
        * 1000
    )


@register_fault("class_activation", method="grad_cam", layers=["ReLU"])
def largest_is_one(model, inputs, baselines, targets, layer):
    heatmap = independent.grad_cam(model, inputs, baselines, targets, layer)
    return heatmap / (heatmap.max() + 1e-9)


@register_dense_fault("completeness", complete=True)
def drops_called_complete(model, inputs, baselines, targets):
    return compute_occlusion(model, inputs, baselines, targets)


@register_dense_fault("sensitivity", complete=True)
def gradient_called_complete(model, inputs, baselines, targets):
    return independent.halfway_gradient(model, inputs, baselines, targets)


@register_dense_fault("baseline_inputs")
def baseline_ignored(model, inputs, baselines, targets):
    return compute_occlusion(model, inputs, 0 * baselines, targets)


@register_dense_fault("unread_inputs")
def blurred(model, inputs, baselines, targets):
    scores = compute_occlusion(model, inputs, baselines, targets)
    return 0.9 * scores + 0.1 * scores.mean(1)[:, None]


@register_dense_fault("implementation_invariance", invariant=True)
def rescale_called_invariant(model, inputs, baselines, targets):
    return independent.deeplift_rescale(model, inputs, baselines, targets)


@register_dense_fault("batch_independence")
def mean_loss(model, inputs, baselines, targets):
    return compute_occlusion(model, inputs, baselines, targets) / len(inputs)


@register_dense_fault("chosen_class")
def first_class(model, inputs, baselines, targets):
    return compute_occlusion(model, inputs, baselines, 0 * targets)


@register_dense_fault("missing_values", method="occlusion", missing=True)
def gaps_filled(model, inputs, baselines, targets):
    return compute_occlusion(model, inputs.nan_to_num(), baselines, targets)


@register_dense_fault("ranking")
def signs_dropped(model, inputs, baselines, targets):
    return abs(compute_occlusion(model, inputs, baselines, targets))


@register_dense_fault("no_ties", sampled=True)
def signs_only(model, inputs, baselines, targets):
    scores = compute_occlusion(model, inputs, baselines, targets)
    return 1.0 * (scores > 0) - 1.0 * (scores < 0)


def _register_negated_explainer(law):
    def explain(model, inputs, baselines, targets):
        return -compute_occlusion(model, inputs, baselines, targets)

    explain.__name__ = f"reversed_for_{law}"
    register_dense_fault(law)(explain)


for _law in ("morf_below_lerf", "morf_dominance", "crossing", "planted_region"):
    _register_negated_explainer(_law)


@register_dense_fault("input_units", method="occlusion")
def close_inputs_skipped(model, inputs, baselines, targets):
    return compute_occlusion(model, inputs, baselines, targets) * ~inputs.isclose(baselines).numpy()


@register_dense_fault("flipping")
def input_for_its_change(model, inputs, baselines, targets):
    return independent.gradient_times_input(model, inputs, baselines, targets)


@register_dense_fault("model_change")
def model_ignored(model, inputs, baselines, targets):
    return inputs - baselines
