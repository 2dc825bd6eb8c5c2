"""evocnn's notation as a PyTorch module, written from docs/networks.md and sharing no code with evocnn."""

import math
import re

import torch
from torch import Tensor, nn
from torch.nn import functional

PAIR = r"\d+(?:x\d+)?"
CONVOLUTION = re.compile(rf"([st]?c)(\d+)k({PAIR})(?:s({PAIR}))?(?:d(\d+))?(v)?(?:\+(\d+))?")
POOLING = re.compile(rf"([ma])p({PAIR})(?:s({PAIR}))?")

Pair = tuple[int, int]


def pair(text: str) -> Pair:
    sides = [int(side) for side in text.split("x")]
    return sides[0], sides[-1]


class Convolution(nn.Module):
    """Any form of convolution, with its BatchNorm and ReLU."""

    def __init__(self, word: re.Match[str], shape: tuple[int, ...]) -> None:
        super().__init__()
        form, maps, size, stride = word[1], int(word[2]), pair(word[3]), pair(word[4] or "1")
        channels, dilation, self.skip = shape[0], int(word[5] or 1), int(word[7] or 0)
        totals = []
        for length, taps, step in zip(shape[1:], size, stride, strict=True):
            reach = (taps - 1) * dilation + 1
            covered = reach - step if form == "tc" else (math.ceil(length / step) - 1) * step + reach - length
            totals.append(0 if word[6] else covered if form == "tc" else max(covered, 0))
        # PyTorch pads both ends alike, so an odd amount takes a separate step.
        padding = (max(totals[0], 0) // 2, max(totals[1], 0) // 2)
        rest = (0, totals[1] - 2 * padding[1], 0, totals[0] - 2 * padding[0])
        layers: list[nn.Module] = []
        if form == "tc":
            layers.append(nn.ConvTranspose2d(channels, maps, size, stride, padding, 0, 1, False, dilation))
            layers += [nn.ZeroPad2d((0, -rest[1], 0, -rest[3]))] if any(rest) else []
        else:
            groups, outputs = (channels, channels) if form == "sc" else (1, maps)
            layers += [nn.ZeroPad2d(rest)] if any(rest) else []
            layers.append(nn.Conv2d(channels, outputs, size, stride, padding, dilation, groups, bias=False))
            layers += [nn.Conv2d(channels, maps, 1, bias=False)] if form == "sc" else []
        self.layers = nn.Sequential(*layers, nn.BatchNorm2d(maps), nn.ReLU(inplace=True))

    def forward(self, inputs: list[Tensor]) -> Tensor:
        """`inputs` are those of the latest convolutions, ending with this one's."""
        output: Tensor = self.layers(inputs[-1])
        if not self.skip:
            return output
        # Negative padding drops the channels that the output lacks.
        missing = output.shape[1] - inputs[-self.skip].shape[1]
        skipped = inputs[-self.skip]
        return output + (functional.pad(skipped, (0, 0, 0, 0, 0, missing)) if missing else skipped)


class Flatten(nn.Module):
    """In the order of rows, columns and channels, which is free in channels-last memory."""

    def forward(self, maps: Tensor) -> Tensor:
        return maps.permute(0, 2, 3, 1).flatten(1) if maps.dim() == 4 else maps


def layer_of(word: str, shape: tuple[int, ...]) -> nn.Module:
    if convolution := CONVOLUTION.fullmatch(word):
        return Convolution(convolution, shape)
    if pooling := POOLING.fullmatch(word):
        kind = nn.MaxPool2d if pooling[1] == "m" else nn.AvgPool2d
        return kind(pair(pooling[2]), pair(pooling[3] or pooling[2]))
    if word == "gap":
        return nn.AdaptiveAvgPool2d(1)
    if word.startswith("do"):
        return nn.Dropout(float(word[2:]))
    neurons = int(word.removeprefix("fc"))
    linear = nn.Linear(math.prod(shape), neurons, bias=False)
    return nn.Sequential(Flatten(), linear, nn.BatchNorm1d(neurons), nn.ReLU(inplace=True))


class Network(nn.Module):
    """Takes normalised images, and gives logits."""

    def __init__(self, arch: str, shape: tuple[int, ...], classes: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList()
        probe = torch.zeros(1, *shape)
        with torch.no_grad():
            for word in arch.split("-"):
                self.layers.append(layer_of(word, tuple(self.forward(probe).shape[1:])).eval())
            inputs = self.forward(probe).numel()
        self.layers.append(nn.Sequential(Flatten(), nn.Linear(inputs, classes)))
        self.train()

    def forward(self, values: Tensor) -> Tensor:
        inputs = []
        for layer in self.layers:
            if isinstance(layer, Convolution):
                inputs.append(values)
                values = layer(inputs)
            else:
                values = layer(values)
        return values

    def fold_batch_norm(self) -> None:
        """For scoring: merges each BatchNorm into the weights before it."""
        self.eval()
        for block in [module for module in self.modules() if isinstance(module, nn.Sequential)]:
            for at, (before, norm) in enumerate(zip(block, list(block)[1:], strict=False)):
                if isinstance(norm, nn.BatchNorm1d):
                    block[at] = nn.utils.fuse_linear_bn_eval(before, norm)
                elif isinstance(norm, nn.BatchNorm2d) and not isinstance(before, nn.ZeroPad2d):
                    transposed = isinstance(before, nn.ConvTranspose2d)
                    block[at] = nn.utils.fuse_conv_bn_eval(before, norm, transposed)
                else:
                    continue
                block[at + 1] = nn.Identity()
