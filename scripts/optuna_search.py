"""A rival for results.py: Optuna's TPE with pruning drives PyTorch, with evocnn's space, limit and recipe.

It prints one JSON object. Like evocnn, it searches with a process on each core, then trains the winner on the
training and validation images until the time is over. Its imports and the test images' scoring are not timed.
"""

import argparse
import json
import math
import multiprocessing
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import torch
from optuna.storages.journal import JournalFileBackend, JournalStorage
from torch import Tensor
from torch.nn import functional
from torch_network import Network

SEARCH_SHARE, BATCH_SIZE, TRIAL_EPOCHS, RATE = 0.6, 64, 4, 0.008
# Emulated bf16 is slower than f32.
HAS_BF16 = torch.cpu._is_avx512_bf16_supported()
Examples = tuple[Tensor, Tensor]


class Task:
    def __init__(self, path: Path, max_params: int) -> None:
        data = np.load(path)
        mean, std = data["x_train"].mean(), data["x_train"].std()
        self.splits: dict[str, Examples] = {}
        for name in ("train", "val", "test"):
            images = (torch.from_numpy(data[f"x_{name}"]).permute(0, 3, 1, 2) - mean) / std
            self.splits[name] = images.float(), torch.from_numpy(data[f"y_{name}"]).long()
        self.shape = tuple(self.splits["train"][0].shape[1:])
        self.classes, self.max_params = len(data["classes"]), max_params

    def network(self, arch: str) -> Network:
        network: Network = Network(arch, self.shape, self.classes).to(memory_format=torch.channels_last)
        return network

    def parameters(self, arch: str) -> int:
        return sum(weights.numel() for weights in self.network(arch).parameters())

    def suggest(self, trial: Any) -> str:
        """Widths are relative, and scaled up to the limit, so that no trial is lost to being over it."""
        words: list[tuple[str, float]] = []
        for stage in range(trial.suggest_int("stages", 2, 4)):
            words += [(trial.suggest_categorical(f"pool{stage}", ["mp2", "ap2"]), 0)] if stage else []
            for place in range(trial.suggest_int(f"depth{stage}", 1, 3)):
                size = trial.suggest_categorical(f"size{stage}.{place}", [3, 5])
                words.append((f"c{{}}k{size}", trial.suggest_float(f"maps{stage}.{place}", 1, 4, log=True)))
        words += [("gap", 0)] if trial.suggest_categorical("gap", [True, False]) else []
        words += [("fc{}", 4)] if trial.suggest_categorical("dense", [False, True]) else []
        words += [("do0.2", 0)] if words[-1][0][0] != "c" and trial.suggest_int("dropout", 0, 1) else []
        low, high, arch = 0.5, 48.0, ""
        while high / low > 1.02:
            scale = math.sqrt(low * high)
            scaled = "-".join(word.format(max(4, 2 * round(scale * width / 2))) for word, width in words)
            fits = self.parameters(scaled) <= self.max_params
            low, high, arch = (scale, high, scaled) if fits else (low, scale, arch)
        if not arch:
            raise optuna.TrialPruned
        return arch


def steps(network: Network, examples: Examples, done: Iterator[float]) -> Iterator[float]:
    """Takes a step at each share of the one-cycle schedule that `done` gives, and passes that on."""
    groups = [
        {"params": [it for it in network.parameters() if (it.dim() > 1) == decays]}
        for decays in (True, False)
    ]
    optimizer = torch.optim.AdamW(groups, weight_decay=0, fused=True)
    batches: list[Tensor] = []
    for step, share in enumerate(done, 1):
        # evocnn's rule, with the number of steps that the pace so far promises.
        optimizer.param_groups[0]["weight_decay"] = min(0.4, 10 * share / (RATE * step))
        batches = batches or list(torch.randperm(len(examples[1])).split(BATCH_SIZE))[:-1]
        chosen, angle = batches.pop(), (0.3 - share) / 0.3 if share < 0.3 else (share - 0.3) / 0.7
        for group in optimizer.param_groups:
            group["lr"] = RATE * max((1 + math.cos(math.pi * angle)) / 2, 0.04 * (share < 0.3))
        with torch.autocast("cpu", torch.bfloat16, enabled=HAS_BF16):
            logits = network.train()(examples[0][chosen].contiguous(memory_format=torch.channels_last))
        optimizer.zero_grad()
        functional.cross_entropy(logits.float(), examples[1][chosen], label_smoothing=0.1).backward()
        optimizer.step()
        yield share


def logits_of(network: Network, images: Tensor) -> Tensor:
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=HAS_BF16):
        return torch.cat([network.eval()(batch) for batch in images.split(256)]).float()


def study_in(journal: str, seed: int) -> Any:
    sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True, group=True, constant_liar=True)
    storage, pruner = JournalStorage(JournalFileBackend(journal)), optuna.pruners.MedianPruner()
    return optuna.create_study(
        study_name="rival", storage=storage, sampler=sampler, pruner=pruner, load_if_exists=True
    )


def search(task: Task, journal: str, seed: int, seconds: float) -> None:
    def objective(trial: Any) -> float:
        trial.set_user_attr("arch", task.suggest(trial))
        network, (images, labels) = task.network(trial.user_attrs["arch"]), task.splits["val"]
        quarter = TRIAL_EPOCHS * len(task.splits["train"][1]) // BATCH_SIZE // 4
        schedule = (step / (4 * quarter) for step in range(4 * quarter))
        for step, _ in enumerate(steps(network, task.splits["train"], schedule), 1):
            if step % quarter == 0:
                loss = float(functional.cross_entropy(logits_of(network, images), labels))
                trial.report(loss, step)
                if step < 4 * quarter and trial.should_prune():
                    raise optuna.TrialPruned
        return loss

    torch.manual_seed(seed)
    study_in(journal, seed).optimize(objective, timeout=seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="from `evocnn datasets export`")
    for name in ("--seconds", "--max-params", "--seed"):
        parser.add_argument(name, type=int, required=True)
    arguments, cores = parser.parse_args(), len(os.sched_getaffinity(0))
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    started, task = time.perf_counter(), Task(arguments.data, arguments.max_params)
    with tempfile.TemporaryDirectory() as folder:
        journal, seconds = f"{folder}/journal", SEARCH_SHARE * arguments.seconds
        study = study_in(journal, 0)
        with multiprocessing.get_context("fork").Pool(cores) as pool:
            pool.starmap(
                search, [(task, journal, cores * arguments.seed + it, seconds) for it in range(cores)]
            )
        arch, trials = study.best_trial.user_attrs["arch"], len(study.trials)

    torch.set_num_threads(cores)
    torch.manual_seed(arguments.seed)
    images, labels = (torch.cat(pair) for pair in zip(task.splits["train"], task.splits["val"], strict=True))
    # The dropout that evocnn gives the winner of a long training.
    rate = min(0.055 * math.sqrt(task.parameters(arch) / len(labels)), 0.2)
    arch = arch.replace("p2", f"p2-do{rate:.2f}")
    network, begun, end = task.network(arch), time.perf_counter(), started + arguments.seconds
    shares = ((now - begun) / (end - begun) for now in iter(time.perf_counter, None))
    for share in steps(network, (images, labels), shares):
        if share >= 1:
            break
    wrong = logits_of(network, task.splits["test"][0]).argmax(1) != task.splits["test"][1]
    result = {"arch": arch, "parameters": task.parameters(arch), "evaluations": trials}
    print(json.dumps(result | {"error": float(wrong.float().mean())}))


if __name__ == "__main__":
    main()
