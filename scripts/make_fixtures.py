"""Writes the numbers from PyTorch that the tests compare with, into tests/fixtures/."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn, optim
from torch.nn import functional
from torch_network import Network

FIXTURES = Path(__file__).resolve().parent.parent / "tests" / "fixtures"
SHAPE, CLASSES, IMAGES = (2, 7, 6), 3, 5
ARCHITECTURES = [
    "c3k3-mp2-fc4",
    "c3k4-c2k2x3v-ap2",
    "c3k3s2-c2k2s1x2",
    "c3k3d2-c2k2d3v",
    "sc3k3-sc2k2x3s2d2",
    "mp3-tc3k3s2-tc2k2x3v-ap3",
    "ap3-tc2k4s2x3-tc2k1s2-ap4",
    "c3k2-mp3s2-ap2s1",
    "c3k3+1-c4k1-c2k3+2-gap-fc3",
]
STEPS = 20
OPTIMIZERS: dict[str, tuple[Callable[..., Any], dict[str, Any]]] = {
    "sgd": (optim.SGD, {}),
    "momentum": (optim.SGD, {"momentum": 0.9}),
    "nesterov": (optim.SGD, {"momentum": 0.9, "nesterov": True}),
    "adagrad": (optim.Adagrad, {}),
    "rmsprop": (optim.RMSprop, {}),
    "adam": (optim.Adam, {}),
    "adamw": (optim.AdamW, {}),
}


def wave(count: int, pace: float) -> Tensor:
    """Irregular values in [-1, 1] that the tests can make too, so that no file has to hold them."""
    return torch.sin(pace * torch.arange(1, count + 1, dtype=torch.float64) ** 2)


def rounded(values: Tensor) -> list[float]:
    return [float(f"{value:.6g}") for value in values.flatten().tolist()]


def in_evocnn_order(network: Network, select: Callable[[Any], Tensor]) -> list[Tensor]:
    """Views of each parameter's values or gradient, with the axes of evocnn's weights."""
    axes = {4: (2, 3, 1, 0), 2: (1, 0), 1: (0,)}
    return [select(parameter).permute(axes[parameter.dim()]) for parameter in network.parameters()]


def layer_case(arch: str) -> dict[str, Any]:
    network = Network(arch, SHAPE, CLASSES).double()
    views = in_evocnn_order(network, lambda parameter: parameter.data)
    sizes = [view.numel() for view in views]
    for view, values in zip(views, wave(sum(sizes), 0.37).split(sizes), strict=True):
        view.copy_(values.reshape(view.shape))
    channels, height, width = SHAPE
    pixels = (127.5 + 127.5 * wave(IMAGES * channels * height * width, 0.11)).floor()
    images = (pixels.reshape(IMAGES, height, width, channels).permute(0, 3, 1, 2) / 255 - 0.5) / 0.25
    loss = functional.cross_entropy(network(images), torch.arange(IMAGES) % CLASSES, label_smoothing=0.1)
    loss.backward()
    gradients = in_evocnn_order(network, lambda parameter: parameter.grad)
    return {
        "arch": arch,
        "loss": rounded(loss)[0],
        "gradient": rounded(torch.cat([gradient.flatten() for gradient in gradients])),
        # Under the running statistics that the one batch left.
        "logits": rounded(network.eval()(images)),
    }


def trajectory(name: str) -> list[list[float]]:
    """The weights after each step down sum((w^2 - target)^2): a matrix that decays, then a bias."""
    matrix, bias = nn.Parameter(wave(4, 0.37).reshape(2, 2)), nn.Parameter(wave(2, 0.11))
    make, options = OPTIMIZERS[name]
    groups = [{"params": [matrix], "weight_decay": 0.1}, {"params": [bias], "weight_decay": 0.0}]
    optimizer, weights = make(groups, lr=0.02, **options), []
    for _ in range(STEPS):
        optimizer.zero_grad()
        (((matrix**2 - 0.5) ** 2).sum() + ((bias**2 - 0.3) ** 2).sum()).backward()
        optimizer.step()
        weights.append(rounded(matrix) + rounded(bias))
    return weights


def factors(make: Callable[[Any], Any]) -> list[float]:
    optimizer = optim.SGD([nn.Parameter(torch.zeros(1))], lr=1.0)
    scheduler, rates = make(optimizer), []
    for _ in range(STEPS):
        rates.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        scheduler.step()
    return rounded(torch.tensor(rates))


def write(name: str, content: dict[str, Any]) -> None:
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in content.items())
    (FIXTURES / name).write_text(f"{{\n{lines}\n}}\n")


def main() -> None:
    FIXTURES.mkdir(exist_ok=True)
    write("layers.json", {case.pop("arch"): case for case in map(layer_case, ARCHITECTURES)})
    write("optimizers.json", {name: trajectory(name) for name in OPTIMIZERS})
    schedulers = optim.lr_scheduler
    schedules: dict[str, Callable[[Any], Any]] = {
        "constant": lambda it: schedulers.ConstantLR(it, 1.0),
        "step": lambda it: schedulers.MultiStepLR(it, [STEPS // 2, 3 * STEPS // 4]),
        "cosine": lambda it: schedulers.CosineAnnealingLR(it, STEPS),
        "one-cycle": lambda it: schedulers.OneCycleLR(it, 1.0, STEPS, cycle_momentum=False),
    }
    write("schedules.json", {name: factors(make) for name, make in schedules.items()})


if __name__ == "__main__":
    main()
