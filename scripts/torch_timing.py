"""Times PyTorch in each of its modes for benchmark.py. Answers each line of JSON on its input with one."""

import importlib
import json
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
import torch._dynamo  # Any optimiser imports it, which is no part of a training.
from torch import Tensor
from torch.nn import functional
from torch_network import Network

LAYOUTS = {"channels-last": torch.channels_last, "contiguous": torch.contiguous_format}
# torch.compile hands these to the same libraries as eager mode does, so it can only save on the rest.
LIBRARY_CALLS = ("aten::convolution", "aten::convolution_backward", "aten::mm", "aten::addmm")
# Compiling takes 10 to 20 s, and fusing the rest saves at most about half of its time.
WORTH_COMPILING_SECONDS = 25.0
TIMED_SECONDS = 0.4


@dataclass
class Timing:
    mode: str
    # Images a second once running, and the time that starting took on top of that.
    rate: float
    start_seconds: float

    def seconds(self, images: int) -> float:
        return self.start_seconds + images / self.rate


def rate_of(timing: Timing) -> float:
    return timing.rate


def time_steps(mode: str, step: Callable[[], int], started: float, rival: Timing | None) -> Timing:
    """The fastest of some steps after a first one. A mode that is far behind its `rival` is cut short."""
    images = step()
    first = time.perf_counter() - started
    if rival and first > 2 * rival.seconds(images) + TIMED_SECONDS:
        return Timing(mode, images / first, 0.0)
    times: list[float] = []
    while len(times) < 2 or sum(times) < TIMED_SECONDS:
        before = time.perf_counter()
        step()
        times.append(time.perf_counter() - before)
        if rival and 1.5 * images / min(times) < rival.rate:
            break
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

    def time_training(
        self, precision: str, layout: str, rival: Timing | None, compiled: bool = False
    ) -> Timing:
        started, mode = time.perf_counter(), f"{precision} {layout}" + " compiled" * compiled
        return time_steps(mode, self.trainer(precision, layout, compiled), started, rival)

    def share_outside_libraries(self, precision: str, layout: str) -> float:
        step = self.trainer(precision, layout)
        step()
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            started = time.perf_counter()
            step()
            seconds = time.perf_counter() - started
        calls = (call for call in profile.key_averages() if call.key in LIBRARY_CALLS)
        return 1 - float(sum(call.cpu_time_total for call in calls)) / 1e6 / seconds

    def scorer(self, precision: str, layout: str, size: int, compiled: bool = False) -> Callable[[], int]:
        dtype, network = torch.bfloat16 if precision == "bf16" else torch.float32, self.network(layout)
        network.fold_batch_norm()
        forward = network.to(dtype, memory_format=LAYOUTS[layout])
        if compiled:
            forward = torch.compile(forward, options={"freezing": True})

        def step() -> int:
            with torch.inference_mode():
                return len(forward(self.batch(size, layout, dtype)[0]).argmax(1))

        return step

    def time_scoring(self, precisions: list[str], images: int, compiling: str) -> Timing:
        timings: dict[tuple[str, str, int], Timing] = {}
        for precision in precisions:
            for layout, size in [("channels-last", 32), ("channels-last", 128), ("contiguous", 32)]:
                step, rival = (
                    self.scorer(precision, layout, size),
                    max(timings.values(), key=rate_of, default=None),
                )
                timings[precision, layout, size] = time_steps(
                    f"{precision} {layout} {size}", step, time.perf_counter(), rival
                )
        mode, eager = max(timings.items(), key=lambda item: item[1].rate)
        if compiling == "never" or (
            compiling == "auto" and eager.seconds(images) < 2 * WORTH_COMPILING_SECONDS
        ):
            return eager
        compiled = time_steps(
            f"{eager.mode} compiled", self.scorer(*mode, compiled=True), time.perf_counter(), None
        )
        return compiled if compiled.seconds(images) < eager.seconds(images) else eager

    def peak_megabytes(self, precision: str, layout: str) -> float:
        step = self.trainer(precision, layout)
        step()
        step()
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def answer(request: dict[str, Any]) -> None:
    torch.set_num_threads(request["threads"])
    torch.set_flush_denormal(True)
    case, images = Case(request), request["training_images"]
    result: dict[str, Any] = {"capability": torch.backends.cpu.get_cpu_capability()}
    for precision in request.get("precisions", []):
        timings: list[Timing] = []
        for layout in LAYOUTS:
            timings.append(case.time_training(precision, layout, timings[0] if timings else None))
        eager = min(timings, key=lambda it: it.seconds(images))
        layout, seconds = eager.mode.split()[1], eager.seconds(images)
        if request["compile"] == "always" or (
            request["compile"] == "auto"
            and seconds > WORTH_COMPILING_SECONDS
            and seconds * case.share_outside_libraries(precision, layout) > WORTH_COMPILING_SECONDS
        ):
            timings.append(case.time_training(precision, layout, None, compiled=True))
        result[precision] = [asdict(timing) for timing in timings]
    if request.get("scores"):
        result["scoring"] = asdict(case.time_scoring(request["precisions"], images, request["compile"]))
    if mode := request.get("memory_of"):
        result["megabytes"] = case.peak_megabytes(*mode.split()[:2])
    print(json.dumps(result), flush=True)


def main() -> None:
    for line in sys.stdin:
        request = json.loads(line)
        if "compile" in request:
            importlib.import_module("torch._inductor.compile_fx")
        # A process of its own for each network, without the seconds that importing takes.
        worker = multiprocessing.get_context("fork").Process(target=answer, args=(request,))
        worker.start()
        worker.join()
        if worker.exitcode != 0:
            sys.exit(1)


if __name__ == "__main__":
    main()
