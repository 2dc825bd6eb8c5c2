"""Times PyTorch on one network for benchmark.py, in each of its modes. Takes the case as JSON; prints JSON."""

import copy
import json
import resource
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch_network import Network

LAYOUTS = {"channels-last": torch.channels_last, "contiguous": torch.contiguous_format}
# torch.compile hands these to the same libraries as eager mode does, so it can only save on the rest.
LIBRARY_CALLS = ("aten::convolution", "aten::convolution_backward", "aten::mm", "aten::addmm")
LEAST_COMPILE_SECONDS = 10.0
TIMED_SECONDS = 0.4


@dataclass
class Timing:
    mode: str
    # Images a second once running, and the time that starting took on top of that.
    rate: float
    start_seconds: float

    def seconds(self, images: int) -> float:
        return self.start_seconds + images / self.rate


def time_steps(mode: str, step: Callable[[], int], started: float, rival: float) -> Timing:
    """The fastest of some steps after a first one. A mode far behind the rate of its `rival` gets only one."""
    images = step()
    first = time.perf_counter() - started
    times: list[float] = []
    while not times or ((len(times) < 2 or sum(times) < TIMED_SECONDS) and 1.5 * images / min(times) > rival):
        before = time.perf_counter()
        step()
        times.append(time.perf_counter() - before)
    return Timing(mode, images / min(times), max(first - min(times), 0.0))


class Case:
    def __init__(self, case: dict[str, Any]) -> None:
        data = np.load(case["data"])
        self.images, self.labels = torch.from_numpy(data["x_train"]), torch.from_numpy(data["y_train"])
        self.arch: str = case["arch"]
        self.batch_size: int = case["batch_size"]

    def network(self, layout: str) -> Network:
        height, width, channels = self.images.shape[1:]
        network: Network = Network(self.arch, (channels, height, width), 10).to(memory_format=LAYOUTS[layout])
        return network

    def batch(self, size: int, layout: str, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        chosen = torch.randint(len(self.images), (size,))
        images = self.images[chosen].permute(0, 3, 1, 2).to(dtype, memory_format=LAYOUTS[layout])
        return images.sub_(128).mul_(1 / 64), self.labels[chosen]

    def trainer(self, precision: str, layout: str, compiled: bool = False) -> Callable[[], int]:
        network = self.network(layout)
        optimizer = torch.optim.AdamW(network.parameters(), lr=1e-3, weight_decay=0.05, fused=True)
        forward = torch.compile(network) if compiled else network

        def step() -> int:
            images, labels = self.batch(self.batch_size, layout, torch.float32)
            with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bf16"):
                loss = functional.cross_entropy(forward(images), labels, label_smoothing=0.1)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            return self.batch_size

        return step

    def time_training(self, precision: str, layout: str, rival: float, compiled: bool = False) -> Timing:
        started, mode = time.perf_counter(), f"{precision} {layout}" + " compiled" * compiled
        return time_steps(mode, self.trainer(precision, layout, compiled), started, rival)

    def share_outside_libraries(self, precision: str, layout: str) -> float:
        step = self.trainer(precision, layout)
        step()
        with torch.profiler.profile() as profile:
            started = time.perf_counter()
            step()
            seconds = time.perf_counter() - started
        calls = (call for call in profile.key_averages() if call.key in LIBRARY_CALLS)
        return 1 - float(sum(call.cpu_time_total for call in calls)) / 1e6 / seconds

    def time_scoring(self, precisions: list[str]) -> Timing:
        folded, best = self.network("contiguous"), Timing("", 0.0, 0.0)
        folded.fold_batch_norm()
        for precision in precisions:
            for layout, size in [("channels-last", 32), ("channels-last", 128), ("contiguous", 32)]:
                dtype = torch.bfloat16 if precision == "bf16" else torch.float32
                network = copy.deepcopy(folded).to(dtype, memory_format=LAYOUTS[layout])

                def step(
                    network: Network = network, size: int = size, layout: str = layout, dtype: Any = dtype
                ) -> int:
                    with torch.inference_mode():
                        return len(network(self.batch(size, layout, dtype)[0]).argmax(1))

                timing = time_steps(f"{precision} {layout} {size}", step, time.perf_counter(), best.rate)
                best = max(best, timing, key=lambda it: it.rate)
        return best


def main() -> None:
    request = json.loads(sys.argv[1])
    torch.set_num_threads(request["threads"])
    torch.set_flush_denormal(True)
    # The first optimiser of a process imports much of PyTorch, which is no part of a training.
    torch.optim.AdamW([torch.zeros(1)], fused=True).step()
    case, images = Case(request), request["training_images"]
    result: dict[str, Any] = {"capability": torch.backends.cpu.get_cpu_capability()}
    for precision in request["precisions"]:
        timings: list[Timing] = []
        for layout in LAYOUTS:
            timings.append(case.time_training(precision, layout, timings[0].rate if timings else 0.0))
            result.setdefault("megabytes", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
        eager = min(timings, key=lambda it: it.seconds(images))
        layout, seconds = eager.mode.split()[1], eager.seconds(images)
        if request["compile"] == "always" or (
            request["compile"] == "auto"
            and seconds > LEAST_COMPILE_SECONDS
            and seconds * case.share_outside_libraries(precision, layout) > LEAST_COMPILE_SECONDS
        ):
            timings.append(case.time_training(precision, layout, 0.0, compiled=True))
        result[precision] = [asdict(timing) for timing in timings]
    if request["scores"]:
        result["scoring"] = asdict(case.time_scoring(request["precisions"]))
    print(json.dumps(result))


if __name__ == "__main__":
    main()
