"""Training under mpirun: several ranks, on this machine, must do what one process does, and stop together."""

import json
import os
import random
import re
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

import support

# Open MPI's leave to run as root and with more ranks than cores, over shared memory only. MPICH needs none.
LAUNCHER = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "LSAN_OPTIONS": "detect_leaks=0",  # MPI keeps memory to the end
}
MPIRUN = os.environ.get("MPIRUN", "mpirun")

# Embedded atoms that share a block, and that span several. Many are rare, and so is the rule on `odd`.
GRAPHS = """[preset=tanh]
{3} @embed_kind(K) :- *kind(_, K).
{20} @embed_tag(T) :- *tag(T).
node(X) :- *kind(X, K), {4,3} embed_kind(K).
near(X) :- {4,4} node(Y), *edge(X, Y). [dropout=0.2]
{1,4} label :- near(X).
{1,20} label :- *tag(T), embed_tag(T).
{1} label :- odd.
label :- {1,4} node(X), *absent(X).
label/0 [transformation=sigmoid]
{1,4} size(X) :- node(X).
size/1 [transformation=sigmoid]
"""
LINKS = """[preset=linear]
{4} @embed_entity(E) :- *entity(E).
{1,4} holds(H, T) :- embed_entity(H), embed_entity(T). [combination=elproduct]
holds/2 [transformation=sigmoid]
"""
ENDLESS = ("train", "graphs.txt", "--epochs=1000000", "--batch=64")


def synthetic_graphs(count, seed=1):
    """Pairs of a target and facts. A few derive no label, and have a predicate that no rule reads."""
    draw = random.Random(seed)
    for number in range(count):
        kinds = [int(draw.expovariate(0.03)) for _ in range(draw.randrange(3, 7))]
        facts = [f"kind(n{i}, k{kind}), edge(n{i}, n{draw.randrange(len(kinds))})" for i, kind in enumerate(kinds)]
        facts += [f"tag(t{draw.randrange(9)})"] * (number % 11 == 0) + ["odd"] * (number == 6)
        target = int(sum(kind < 15 for kind in kinds) + draw.random() > 2)
        yield target, "stray(a)" if number % 37 == 5 else ", ".join(facts)


def labelled(count, seed=1):
    return "".join(f"{target} label :- {facts}.\n" for target, facts in synthetic_graphs(count, seed))


def tensors_of(path):
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    del header["__metadata__"]
    return {
        name: [value for (value,) in struct.iter_unpack("<d" if entry["dtype"] == "F64" else "<f", data)]
        for name, entry in header.items()
        for data in [content[start:][slice(*entry["data_offsets"])]]
    }


def processes_of(program):
    """By rank."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "exe").resolve() == program:
                rank = re.search(rb"(?:OMPI_COMM_WORLD|PMI)_RANK=(\d+)", (process / "environ").read_bytes())
                found[int(rank[1])] = int(process.name)
        except (OSError, TypeError):  # it has just ended, or is not ours
            continue
    return found


class Ranks(support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls().require("mpicc", MPIRUN)
        cls.compile(GRAPHS, "--double", "--mpi", name="graphs")
        cls.compile(LINKS, "--mpi", name="links")
        cls.write("graphs.txt", labelled(300))
        cls.write("facts.txt", ", ".join(f"entity(e{i})" for i in range(20)) + ".\n")
        pairs = [(h, t) for h in range(20) for t in range(20)]
        cls.write("true.txt", "".join(f"1 holds(e{h}, e{t}).\n" for h, t in pairs if (h + t) % 5 == 0))
        cls.write("both.txt", "".join(f"{int((h + t) % 5 == 0)} holds(e{h}, e{t}).\n" for h, t in pairs))

    def setUp(self):
        self.out = self.folder / "out"
        shutil.rmtree(self.out, ignore_errors=True)
        self.out.mkdir()

    def command(self, ranks, *arguments, program="graphs"):
        """With no ranks, it goes without the launcher."""
        return [*([MPIRUN, "-n", str(ranks)] if ranks else []), f"./{program}", *arguments]

    def launch(self, ranks, *arguments, program="graphs", **options):
        return support.run(*self.command(ranks, *arguments, program=program), cwd=self.folder, env=LAUNCHER, **options)

    def assert_alike(self, got, wanted, tolerance=1e-9, place="result"):
        if isinstance(wanted, dict):
            self.assertEqual(list(got), list(wanted), place)
            for key in wanted.keys() - {"seconds"}:
                self.assert_alike(got[key], wanted[key], tolerance, f"{place}.{key}")
        elif isinstance(wanted, list):
            for index, pair in enumerate(zip(got, wanted, strict=True)):
                self.assert_alike(*pair, tolerance, f"{place}[{index}]")
        elif isinstance(wanted, float):
            self.assertAlmostEqual(got, wanted, delta=tolerance * max(1, abs(wanted)), msg=place)
        else:
            self.assertEqual(got, wanted, place)

    def train(self, ranks, *arguments, **options):
        """All that a run leaves, but for progress, which depends on the clock."""
        done = self.launch(ranks, "train", *arguments, "-o", "out/w", "--log", "out/log", "--json", **options)
        return {
            "weights": tensors_of(self.out / "w"),
            "printed": support.json_lines(done.stdout),
            "log": support.json_lines((self.out / "log").read_text()),
            "said": [line for line in done.stderr.splitlines() if not re.match(r"(run \d+  )?epoch |loading ", line)],
        }

    def compare(self, ranks, *arguments, tolerance=1e-9, note=None, **options):
        wanted, got = self.train(0, *arguments, **options), self.train(ranks, *arguments, **options)
        if note:
            self.assertRegex(got["said"].pop(0), f"note: rank 0 works alone: {note}")
        self.assert_alike(got.pop("log"), wanted.pop("log"), max(tolerance, 1e-6))  # it has the digits of floats
        self.assert_alike(got, wanted, tolerance)
        return got

    # ---- The same result ----

    def test_four_ranks_learn_what_one_process_does_and_warn_once(self):
        said = self.compare(4, "graphs.txt", "--epochs=4", "--batch=16")["said"]
        for warning in ("missing-predicate", "unread-predicate", "unfired-rule", "underivable-query"):
            self.assertIn(f"[-W{warning}]", "".join(said))

    def test_with_validation_patience_restarts_and_weighed_queries(self):
        self.write("factors.txt", " ".join(str(1 + i % 3) for i in range(300)))
        weighing = ("--class-weights=balanced", "--query-weights=factors.txt", "--clip=0.5", "--optimizer=adamw")
        stopping = ("--epochs=30", "--validation=0.2", "--patience=2", "--restarts=2", "--lr=0.05")
        self.assertLess(self.compare(3, "graphs.txt", "--batch=50", *weighing, *stopping)["printed"][0]["epochs"], 30)

    def test_with_batches_of_one_frozen_atoms_and_starting_weights(self):
        self.write("other.txt", labelled(40, seed=2))
        self.launch(0, "train", "other.txt", "--epochs=1", "-o", "start")
        steps = ("--epochs=1", "--batch=1", "--optimizer=momentum", "--freeze=*[k1*")
        self.compare(2, "graphs.txt", "--weights=start", *steps)

    def test_with_threads_in_each_rank(self):
        self.write("many.txt", labelled(3000))
        self.compare(2, "many.txt", "--epochs=2", "--batch=1500", "--threads=2", "--restarts=2")

    def test_a_folder_with_linked_queries_and_its_cache(self):
        graphs = list(synthetic_graphs(60))
        self.write("data/trainExamples.txt", "".join(f"g{i} :- {facts}.\n" for i, (_, facts) in enumerate(graphs)))
        entries = [f"g{i} :- {target} label." for i, (target, _) in enumerate(graphs) if i % 7 != 3]
        entries += [f"g{i} :- {i % 2} size(X), 1 size(n0)." for i in range(1, 60, 4)] + ["g10 :- 1 none(X)."]
        random.Random(1).shuffle(entries)
        self.write("data/trainQueries.txt", " ".join(entries))
        self.write("data/valExamples.txt", labelled(20, seed=3).replace(" :- ", " :- is_validation, "))
        self.write("data/testExamples.txt", labelled(20, seed=4).replace(" :- ", " :- is_test, "))
        arguments = ("data", "--epochs=3", "--batch=10", "--cache=out/cache")
        cold = self.compare(3, *arguments)
        self.assertIn("test", cold["printed"][0])
        files = {path: path.stat().st_ino for path in (self.out / "cache").iterdir()}
        self.assertEqual(len(files), 2 * (1 + 3))
        self.assertEqual(self.train(3, *arguments)["weights"], cold["weights"])
        self.assertEqual({path: path.stat().st_ino for path in (self.out / "cache").iterdir()}, files)

    def test_more_ranks_than_examples(self):
        self.write("two.txt", labelled(2))
        self.compare(4, "two.txt", "--epochs=3")

    def test_one_example_in_floats(self):
        self.compare(2, "facts.txt", "both.txt", "--epochs=3", "--batch=64", program="links", tolerance=1e-5)

    # ---- What one rank does alone ----

    def test_negatives(self):
        self.compare(2, "facts.txt", "true.txt", "--epochs=2", "--negatives=4", program="links", note="a knowledge")

    def test_standard_input(self):
        self.compare(2, "-", "--epochs=2", stdin=labelled(50), note="a pipe")

    def test_other_commands_answer_once(self):
        for arguments in (
            ["predict", "graphs.txt", "--random-weights"],
            ["cv", "graphs.txt", "--folds=2", "--epochs=1"],
            ["--help"],
        ):
            with self.subTest(arguments[0]):
                self.assertEqual(self.launch(2, *arguments).stdout, self.launch(0, *arguments).stdout)

    # ---- Stopping ----

    def assert_refused(self, command, message, status=1):
        done = support.run(*command, cwd=self.folder, env=LAUNCHER, status=status)
        self.assertEqual(len(re.findall(message, done.stderr)), 1, done.stderr)
        self.assertEqual(list(self.out.iterdir()), [])

    def test_bad_input_on_one_rank_stops_all(self):
        self.write("bad.txt", labelled(5) + "1 label :- kind(n0 k1).\n" + labelled(5))
        self.assert_refused(self.command(3, "train", "bad.txt", "-o", "out/w"), r"(?s)bad.txt:6:\d+: error: .*rank 2")

    def test_a_nan_on_one_rank_stops_all_and_names_its_rule(self):
        self.compile("[preset=linear]\nroot :- a. [transformation=sqrt]\n{1} q :- root.\n", "--mpi", name="root")
        self.write("nan.txt", "1 q :- 4 a.\n1 q :- -4 a.\n1 q :- 9 a.\n")
        arguments = ("train", "nan.txt", "-o", "out/w")
        alone = self.launch(0, *arguments, program="root", status=1).stderr
        self.assert_refused(self.command(2, *arguments, program="root"), re.escape(alone[alone.index("error: ") :]))

    def test_faults_that_the_leader_or_all_meet_are_told_once(self):
        train = self.command(2, "train", "graphs.txt", "-o")
        self.assert_refused([*train, "out/absent/w"], "out/absent/w: error: ")
        self.assert_refused([*train, "out/w", "-Werror"], "error: stopped, because -Werror")
        self.assert_refused([*train, "out/w", "--epoch=1"], "did you mean", status=2)

    def test_ranks_with_other_arguments_are_refused(self):
        train = self.command(1, "train", "graphs.txt", "-o", "out/w")
        self.assert_refused([*train, ":", *train[1:], "--batch=7"], "not all have the same trainer and arguments")

    def start(self, ranks, *arguments):
        """Returns once it is training."""
        command = self.command(ranks, *arguments, "-o", "out/w", "--log", "out/log")
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        launcher = subprocess.Popen(command, cwd=self.folder, env=os.environ | LAUNCHER, text=True, **pipes)
        self.addCleanup(launcher.__exit__, None, None, None)
        self.addCleanup(launcher.terminate)
        while not (self.out / "log").exists() or (self.out / "log").read_text().count("\n") < 3:
            self.assertIsNone(launcher.poll())
            time.sleep(0.005)
        return launcher

    def end(self, launcher):
        said = launcher.communicate(timeout=60)[0]
        self.assertEqual(processes_of(self.folder / "graphs"), {})
        return said

    def test_a_killed_rank_stops_all_and_the_checkpoint_resumes_with_any_ranks(self):
        self.require("/proc/self/exe")
        self.lrnnc("graphs.lrnn", "--double", "-o", "plain")
        arguments = ("graphs.txt", "--epochs=300", "--batch=64", "--lr=0.001", "--validation=0.1", "--patience=300")
        launcher = self.start(3, "train", *arguments, "--checkpoint-every=0.001")
        os.kill(processes_of(self.folder / "graphs")[1], signal.SIGKILL)
        self.assertRegex(self.end(launcher), "(?i)killed")
        self.assertNotEqual(launcher.returncode, 0)
        left = {path: path.read_bytes() for path in (self.out / "w.checkpoint", self.out / "log")}
        wanted = self.train(0, *arguments)
        for ranks, program in ((2, "graphs"), (0, "plain")):
            for path, content in left.items():
                path.write_bytes(content)
            got = self.train(ranks, *arguments, "--resume", program=program)
            self.assertRegex("\n".join(got["said"]), "resuming from out/w.checkpoint: (in|after) epoch")
            self.assert_alike([got["weights"], got["printed"]], [wanted["weights"], wanted["printed"]])
            self.assert_alike(got["log"], wanted["log"], 1e-6)

    def test_a_signal_to_the_launcher_leaves_a_checkpoint(self):
        launcher = self.start(2, *ENDLESS)
        launcher.terminate()
        self.end(launcher)
        self.launch(0, "weights", "--weights=out/w.checkpoint")

    def test_a_signal_to_any_rank_leaves_a_checkpoint(self):
        self.require("/proc/self/exe")
        launcher = self.start(2, *ENDLESS)
        os.kill(processes_of(self.folder / "graphs")[1], signal.SIGTERM)
        self.assertEqual(self.end(launcher).count("stopped; the checkpoint is out/w.checkpoint"), 1)
        self.launch(0, "weights", "--weights=out/w.checkpoint")


class WithoutMpi(support.TestCase):
    def test_the_compiler_names_what_is_missing(self):
        self.write("model.lrnn", "{1} q :- a.")
        said = self.lrnnc("model.lrnn", "--mpi", "-o", "model", env={"MPICC": "./absent"}, status=1).stderr
        self.assertRegex(said, "--mpi needs MPI.*libopenmpi-dev")
        self.assertIn("goes with a trainer", self.lrnnc("model.lrnn", "--mpi", "-o", "model.so", status=2).stderr)

    def test_a_plain_trainer_refuses_to_be_one_of_several(self):
        said = self.compile("{1} q :- a.").run("weights", env={"OMPI_COMM_WORLD_SIZE": "2"}, status=1).stderr
        self.assertIn("lrnnc --mpi", said)
