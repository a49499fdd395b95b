"""Time NeuraLogic on a workload folder, and predict with the folder's fixed weights.

usage: time_neuralogic.py FOLDER RESULT_FILE SECONDS [SETTING=JSON...]

load_s is parsing, grounding and compression, without the JVM's start. epoch_s is the best round of
training in SECONDS, and of at least three, so that the JIT is warm. With 0 seconds it only predicts.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import jpype
import neuralogic
from neuralogic.core import Model, Settings, Transformation
from neuralogic.dataset import FileDataset
from neuralogic.nn.loss import MSE, CrossEntropy
from neuralogic.nn.optim import Adam

JVM_OPTIONS = ["-Xmx10g", "-XX:+UseParallelGC"]  # this collector loads and trains faster than the default one
ROUND_S = 0.25  # short epochs are timed several at a time


def build(folder: Path, run: dict[str, Any], overrides: list[str]) -> Any:
    loss = CrossEntropy(with_logits=False) if run["loss"] == "xent" else MSE()
    settings = Settings(optimizer=Adam(run["lr"]), error_function=loss)
    settings["inferOutputFcns"] = False
    if run["preset"] == "tanh":
        parse = settings.create_disconnected_proxy().get_transformation_function
        settings["ruleNeuronTransformation"] = settings["atomNeuronTransformation"] = parse(Transformation.TANH)
    for override in overrides:
        key, value = override.split("=")
        settings[key] = json.loads(value)
    model = Model(model_file=str(folder / "named.txt")).build(settings)
    jpype.JClass("java.util.logging.LogManager").getLogManager().reset()  # it logs a line per example
    return model


def set_weights(model: Any, matrices: dict[str, list[list[float]]]) -> None:
    names = model.state_dict()["weight_names"]
    model.load_state_dict({"weights": {index: matrices[name] for index, name in names.items()}})


def best_epoch(model: Any, data: Any, batch: int, seconds: float) -> float:
    """Calls the Java trainer directly: `model.train` would also turn every output into a Python object."""
    samples = jpype.java.util.ArrayList([sample._java_sample for sample in data])
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < deadline:
        epochs = max(1, int(ROUND_S / min(times, default=ROUND_S)))
        start = time.perf_counter()
        model._strategy.learnSamples(samples, epochs, batch)
        times.append((time.perf_counter() - start) / epochs)
    return min(times)


def main(folder: Path, result_file: Path, seconds: float, overrides: list[str]) -> None:
    run = json.loads((folder / "run.json").read_text())
    neuralogic.set_jvm_options(JVM_OPTIONS)
    neuralogic.initialize(seed=0)
    model = build(folder, run, overrides)

    start = time.perf_counter()
    files = FileDataset(examples_file=str(folder / "examples.txt"), queries_file=str(folder / "queries.txt"))
    data = model.build_dataset(files, batch_size=run["batch"])
    result = {"version": neuralogic.__version__, "load_s": time.perf_counter() - start}

    set_weights(model, json.loads((folder / "matrices.json").read_text()))
    result["predictions"] = [model.test(sample) for sample in data]
    if seconds:
        result["epoch_s"] = best_epoch(model, data, run["batch"], seconds)
    result_file.write_text(json.dumps(result))


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3]), sys.argv[4:])
