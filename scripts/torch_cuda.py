"""Scores candidates with PyTorch on CUDA for benchmark_gpu.py. Answers one line of JSON with their errors."""

import json
import math
import os
import sys
from typing import Any

import numpy as np
import torch
import torch._dynamo  # Any optimiser imports it, which is no part of a training.
from torch import Tensor
from torch.nn import functional
from torch_network import Network

BATCH = 32
# The candidates that train at once, each on a stream of its own.
STREAMS = 16
EAGER_STEPS = 2


class Candidate:
    """Keeps its batches and its schedule on the device, so that a whole step can be replayed as a graph."""

    def __init__(self, arch: str, data: dict[str, Tensor], request: dict[str, Any]) -> None:
        self.data, self.bf16, self.stream = data, request["bf16"], torch.cuda.Stream()
        with torch.cuda.stream(self.stream):
            network = Network(arch, tuple(data["x_train"].shape[1:]), 10)
            self.network = network.to("cuda", memory_format=torch.channels_last)
            self.rate, self.done = (
                torch.zeros((), device="cuda"),
                torch.zeros(1, dtype=torch.long, device="cuda"),
            )
            self.optimizer = torch.optim.AdamW(
                self.network.parameters(), lr=self.rate, weight_decay=0.05, fused=True, capturable=True
            )
            for _ in range(EAGER_STEPS):
                self.step()
            self.graph = torch.cuda.CUDAGraph() if request["graphs"] else None
            if self.graph:
                # Unlike torch.cuda.graph, this neither waits for the other streams nor empties the cache.
                self.graph.capture_begin()
                self.step()
                self.graph.capture_end()

    def forward(self, images: Tensor) -> Tensor:
        with torch.autocast("cuda", torch.bfloat16, enabled=self.bf16, cache_enabled=False):
            logits: Tensor = self.network(images.contiguous(memory_format=torch.channels_last))
        return logits.float()

    def step(self) -> None:
        chosen = self.data["batches"].index_select(0, self.done)[0]
        self.rate.copy_(self.data["rates"].index_select(0, self.done)[0])
        self.done += 1
        self.optimizer.zero_grad()
        logits = self.forward(self.data["x_train"][chosen])
        functional.cross_entropy(logits, self.data["y_train"][chosen], label_smoothing=0.1).backward()
        self.optimizer.step()

    def advance(self) -> None:
        torch.cuda.set_stream(self.stream)
        (self.graph.replay if self.graph else self.step)()

    def error(self) -> float:
        self.network.eval()
        with torch.cuda.stream(self.stream), torch.no_grad():
            parts = [self.forward(images).argmax(1) for images in self.data["x_val"].split(BATCH * 25)]
            return float((torch.cat(parts) != self.data["y_val"]).float().mean())


def load(request: dict[str, Any]) -> dict[str, Tensor]:
    file, data = np.load(request["data"]), {}
    for split in ["train", "val"]:
        data[f"x_{split}"] = (torch.from_numpy(file[f"x_{split}"]).cuda().permute(0, 3, 1, 2) - 33.0) / 79.0
        data[f"y_{split}"] = torch.from_numpy(file[f"y_{split}"]).long().cuda()
    orders = [torch.randperm(len(data["y_train"])) for _ in range(request["epochs"])]
    data["batches"] = torch.cat(orders).view(-1, BATCH).cuda()
    # One cycle, with its peak at 30%.
    phase = np.interp(np.linspace(0, 1, len(data["batches"])), [0, 0.3, 1], [0.4, math.pi, 2 * math.pi])
    data["rates"] = torch.tensor(6e-3 * (1 - np.cos(phase)) / 2, dtype=torch.float32).cuda()
    torch.cuda.synchronize()
    return data


def main() -> None:
    os.environ["CUDA_DEVICE_MAX_CONNECTIONS"] = str(STREAMS)
    torch.set_num_threads(1)
    torch.set_float32_matmul_precision("high")
    print("ready" if torch.cuda.is_available() else "no CUDA", flush=True)
    request = json.loads(sys.stdin.readline())
    data, errors = load(request), []
    for first in range(0, len(request["archs"]), STREAMS):
        candidates = [Candidate(arch, data, request) for arch in request["archs"][first : first + STREAMS]]
        for _ in range(len(data["batches"]) - EAGER_STEPS):
            for candidate in candidates:
                candidate.advance()
        errors += [candidate.error() for candidate in candidates]
    print(json.dumps(errors), flush=True)


if __name__ == "__main__":
    main()
