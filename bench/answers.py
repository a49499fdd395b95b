"""A query against all its answers, on WN18RR and the inductive splits: ranks, `--negatives all`, and scores."""

import json
import sys
from functools import partial
from pathlib import Path

from bench.harness import Failed, Figures, Harness, best_seconds, fault, repeat
from bench.workloads import DATA, ROOT

AGREEMENT = 1e-4  # of the MRR; float products may order near ties otherwise
BATCH = 1024
PEER = ROOT / "bench/peers/time_distmult.py"


def distmult(width: int) -> str:
    return f"""[preset=linear, init=0.3]
entity(E) :- *triple(E,_,_).
entity(E) :- *triple(_,_,E).
{{{width}}} @embed_entity(E) :- *entity(E).
{{1,{width}}} @embed_relation(R) :- *triple(_,R,_).
holds(H,R,T) :- embed_relation(R) @ (embed_entity(H) * embed_entity(T)).
holds/3 [transformation=sigmoid]
"""


RULES = """[preset=linear]
holds/3 [restates=triple]
<0.9> holds(H,R,T) :- triple(T,R,H).
<0.3> holds(H,R,T) :- triple(H,R,X), triple(X,R,T).
<0.2> holds(H,R,T) :- triple(H,_S,X), triple(X,R,T).
<0.1> holds(H,R,T) :- triple(H,R,X), triple(T,_S,X).
"""
RANKED = {"embeddings": distmult(128), "rules": RULES}
WANTED_MRR = {"WN18RR_v1": 0.72, "fb237_v1": 0.38, "WN18RR": 0.47}


def prepare(harness: Harness, name: str, template: str) -> Path:
    """A folder with WN18RR, and the trainer `model`."""
    folder, files = harness.scratch / name, [DATA / "WN18RR" / f"{part}.txt" for part in ("train", "valid", "test")]
    if not files[0].exists():
        raise Failed(f"{files[0]} is missing: run examples/download.py, or set LRNN_DATA")
    harness.run(harness.scratch, harness.lrnnc, "import", "--triples", *files, "-o", folder)
    (folder / "model.lrnn").write_text(template)
    harness.run(folder, harness.lrnnc, "model.lrnn", "-o", "model")
    return folder


def ranking(harness: Harness, name: str) -> Figures:
    """The peer always ranks by the embeddings. Our time is what `--rank` adds to `eval`."""
    harness.require_peer("numpy")
    vectors = harness.scratch / "ranked-embeddings"
    if not vectors.exists():
        prepare(harness, vectors.name, RANKED["embeddings"])
        harness.run(vectors, "./model", "train", "examples.txt", "trainQueries.txt", "--epochs", 0, "-o", "weights")
    folder = vectors if name == "embeddings" else prepare(harness, f"ranked-{name}", RANKED[name])
    weights = ("--weights", "weights") if folder == vectors else ()
    evaluate = partial(harness.run, folder, "./model", "eval", ".", *weights, "--json")
    runs, reading = repeat(partial(evaluate, "--rank")), best_seconds(repeat(partial(evaluate, "--no-rank")))
    whole = best_seconds(runs)
    ours = {"seconds": whole - reading, "whole_s": whole, "mrr": json.loads(runs[0].stdout)["mrr"]}
    peer = json.loads(harness.run(vectors, harness.peer_python, PEER, "rank").stdout)
    differs = folder == vectors and not abs(ours["mrr"] - peer["mrr"]) <= AGREEMENT
    return {"lrnnc": ours, "peer": peer} | fault(differs, "the peer finds other ranks")


def negatives(harness: Harness, name: str) -> Figures:
    harness.require_peer("torch")
    folder = prepare(harness, f"negatives-{name}", distmult(64))
    options = ("--negatives", "all", "--no-rank", "--batch", BATCH, "--epochs", 1, "--timings", "-o", "weights")
    run = harness.run(folder, "./model", "train", "examples.txt", "trainQueries.txt", *options)
    timed = harness.run(folder, harness.peer_python, PEER, "train", BATCH)
    peer = json.loads(timed.stdout) | {"peak_mb": timed.peak_mb}
    return {"lrnnc": {"epoch_s": run.timings["epoch_s"], "peak_mb": run.peak_mb}, "peer": peer}


def completion(harness: Harness, name: str) -> Figures:
    """The gallery's template of paths, as its script runs it. The time covers compiling and ranking too."""
    script = (sys.executable, ROOT / "examples/paths/run.py", name, "-o", harness.scratch / "completion")
    run = harness.run(harness.scratch, "env", f"LRNNC={harness.lrnnc}", *script, limit=1800)
    words = run.stdout.replace(",", "").replace(")", "").split()
    return {"seconds": run.seconds, "mrr": float(words[2]), "counting": float(words[4]), "wanted": WANTED_MRR[name]}
