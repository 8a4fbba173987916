"""The attribution methods of Captum, on float32 modules."""

from typing import Any

from conformance.families.network import network

LIBRARY = "captum.attr"


@network(precision="float32", method="integrated_gradients", quadrature_order=2)
def integrated_gradients(model: Any, inputs: Any, baselines: Any, targets: Any) -> Any:
    """IntegratedGradients, with its default of 50 Gauss-Legendre steps.

    Its docstring promises an approximation of the path integral, and names completeness.
    """
    from captum.attr import IntegratedGradients

    return IntegratedGradients(model).attribute(inputs, baselines, targets)


@network(precision="float32", method="integrated_gradients", quadrature_order=2)
def integrated_gradients_trapezoid(model: Any, inputs: Any, baselines: Any, targets: Any) -> Any:
    """IntegratedGradients with the trapezoid rule.

    Its docstring lists riemann_trapezoid among the rules for the same integral.
    """
    from captum.attr import IntegratedGradients

    method = IntegratedGradients(model)
    return method.attribute(inputs, baselines, targets, method="riemann_trapezoid")


@network(
    precision="float32",
    complete=True,
    layers=[
        *("ReLU", "LeakyReLU", "ELU", "Tanh", "Sigmoid", "Softplus", "Softmax", "MaxPool"),
        *("AvgPool", "BatchNorm", "Dropout", "Residual"),
    ],
)
def deep_lift(model: Any, inputs: Any, baselines: Any, targets: Any) -> Any:
    """DeepLift.

    The docstring of attribute says that the attributions must sum to the output minus that at the
    baseline. The non-linear layers are those in its table SUPPORTED_NON_LINEAR.
    """
    from captum.attr import DeepLift

    return DeepLift(model).attribute(inputs, baselines, targets)


@network(
    precision="float32",
    complete=True,
    zero_baseline=True,
    bias_free=True,
    declines=["has no rule defined and nodefault rule exists for this module type"],
    layers=["ReLU", "Tanh", "MaxPool", "AvgPool", "BatchNorm", "Dropout"],
)
def lrp(model: Any, inputs: Any, baselines: Any, targets: Any) -> Any:
    """LRP with the epsilon rule.

    Its docstring says that the output score is decomposed, but also that the values sum to 1, which
    they do not; it is held to the first. Biases absorb relevance by design, and
    the layers are those for which it has a rule. Flatten is given one.
    """
    from captum.attr import LRP
    from captum.attr._utils.lrp_rules import EpsilonRule

    for module in model.modules():
        if type(module).__name__ == "Flatten":
            module.rule = EpsilonRule()
    return LRP(model).attribute(inputs, targets)


@network(precision="float32", method="conductance", quadrature_order=2)
def conductance(model: Any, inputs: Any, baselines: Any, targets: Any, layer: Any) -> Any:
    """LayerConductance.

    Its docstring promises each neuron's total conductance as Dhamdhere and others (2018) define
    it, approximated in 50 steps.
    """
    from captum.attr import LayerConductance

    return LayerConductance(model, layer).attribute(inputs, baselines, targets)


@network(precision="float32", method="gradient_x_input")
def gradient_x_input(model: Any, inputs: Any, baselines: Any, targets: Any) -> Any:
    """InputXGradient.

    Its docstring promises the input times the gradient.
    """
    from captum.attr import InputXGradient

    return InputXGradient(model).attribute(inputs, targets)


@network(precision="float32", method="occlusion", missing=True)
def occlusion(model: Any, inputs: Any, baselines: Any, targets: Any) -> Any:
    """Occlusion, with a window of one value.

    Its docstring promises the change of output when a region is replaced by the baseline. It does
    not mention NaN.
    """
    from captum.attr import Occlusion

    window = (1,) * (inputs.dim() - 1)
    return Occlusion(model).attribute(inputs, window, baselines=baselines, target=targets)


@network(precision="float32", method="occlusion", missing=True)
def ablation(model: Any, inputs: Any, baselines: Any, targets: Any) -> Any:
    """FeatureAblation.

    Its docstring promises the change of output when a feature is replaced by the baseline. It does
    not mention NaN.
    """
    from captum.attr import FeatureAblation

    return FeatureAblation(model).attribute(inputs, baselines, targets)


@network(precision="float32", method="shapley", missing=True, sampled=True)
def shapley_sampling(model: Any, inputs: Any, baselines: Any, targets: Any) -> Any:
    """ShapleyValueSampling, with one model call for each of its 25 orderings.

    Its docstring promises the mean gain over random orderings. It does not mention NaN.
    """
    from captum.attr import ShapleyValueSampling

    method = ShapleyValueSampling(model)
    return method.attribute(inputs, baselines, targets, perturbations_per_eval=inputs[0].numel())


@network(precision="float32", method="shapley", missing=True, sampled=True, bias=0.1)
def kernel_shap(model: Any, inputs: Any, baselines: Any, targets: Any) -> Any:
    """KernelShap, with one model call for its 25 samples. So few leave a bias.

    Its docstring promises Shapley values, by Lundberg and Lee (2017). It does not mention NaN.
    """
    from captum.attr import KernelShap

    method = KernelShap(model)
    return method.attribute(inputs, baselines, targets, perturbations_per_eval=25)


@network(precision="float32", sampled=True, layers=[], models=["dense"])
def lime(model: Any, inputs: Any, baselines: Any, targets: Any) -> Any:
    """Lime, on linear networks.

    Its docstring promises the weights of a Lasso on which features are on. That shrinks them by
    design, so it is held to their order and not to their size.
    """
    from captum.attr import Lime

    return Lime(model).attribute(inputs, baselines, targets, perturbations_per_eval=50)


@network(precision="float32", method="grad_cam", rectified=False)
def grad_cam(model: Any, inputs: Any, baselines: Any, targets: Any, layer: Any) -> Any:
    """LayerGradCam.

    Its docstring gives the formula, and says that by default it leaves out the ReLU.
    """
    from captum.attr import LayerGradCam

    return LayerGradCam(model, layer).attribute(inputs, targets)[:, 0]
