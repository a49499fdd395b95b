"""Checkpoints: runs that are killed, interrupted or short of disk, and files that must be refused.

LRNN_KILLS sets the number of kills, and LRNN_KILL_SEED their moments.
"""

import csv
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import support

KILLS = int(os.environ.get("LRNN_KILLS", "15"))
SAMPLES = support.ROOT / "tests/weights"

GRAPHS = """[preset=tanh]
{3} @embed_kind(K) :- *kind(_, K).
node(X) :- *kind(X, K), {4,3} embed_kind(K).
near(X) :- {4,4} node(Y), *edge(X, Y). [dropout=0.2]
{1,4} label :- near(X).
label/0 [transformation=sigmoid]
"""
LINKS = """[preset=linear]
{4} @embed_entity(E) :- *entity(E).
{4} @embed_relation(R) :- *relation(R).
{1,4} holds(H, R, T) :- embed_entity(H), embed_relation(R), embed_entity(T). [combination=elproduct]
holds/3 [transformation=sigmoid]
"""
KINDS = {
    "patience": ("graphs", "graphs.txt", "--epochs=400", "--validation=0.2", "--patience=25", "--lr=0.003"),
    "restarts": ("graphs", "graphs.txt", "--epochs=12", "--restarts=4", "--optimizer=momentum", "--warmup=0.1"),
    "validated restarts": ("graphs", "graphs.txt", "--epochs=15", "--restarts=3", "--validation=0.1", "--batch=1"),
    "wide batches": ("graphs", "graphs.txt", "--epochs=40", "--batch=256", "--optimizer=adamw", "--clip=5"),
    "negatives": ("links", "facts.txt", "links.txt", "--epochs=8", "--negatives=16", "--restarts=2", "--batch=32"),
}
ENDLESS = ("graphs.txt", "--epochs=1000000")
SHORT = ("graphs.txt", "--epochs=6", "--validation=0.1")


def synthetic_graphs(count):
    draw = random.Random(1)
    for _ in range(count):
        kinds = [draw.randrange(40) for _ in range(draw.randrange(3, 7))]
        facts = [f"kind(n{i}, k{kind}), edge(n{i}, n{draw.randrange(len(kinds))})" for i, kind in enumerate(kinds)]
        yield f"{int(sum(kind < 10 for kind in kinds) + draw.random() > 1.5)} label :- {', '.join(facts)}.\n"


def header_of(path):
    content = path.read_bytes()
    return json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])


def records_of(log):
    """Without their times, which must only never fall."""
    text = log.read_text()
    records = list(csv.DictReader(text.splitlines())) if log.suffix == ".csv" else support.json_lines(text)
    times = [float(record.pop("seconds")) for record in records]
    return records, times == sorted(times)


class Checkpoints(support.TestCase):
    is_optimised = True

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = cls.compile(GRAPHS, name="graphs")
        cls.compile(LINKS, name="links")
        cls.graphs = cls.write("graphs.txt", "".join(synthetic_graphs(2500))).read_text()
        names = [f"entity(e{i})" for i in range(60)] + [f"relation(r{i})" for i in range(3)]
        cls.write("facts.txt", ", ".join(names) + ".\n")
        links = [(h, r, t) for h in range(60) for r in range(3) for t in range(60) if (h + t * (r + 1)) % 9 == 0]
        cls.write("links.txt", "".join(f"1 holds(e{h}, r{r}, e{t}).\n" for h, r, t in links))

    def setUp(self):
        self.out = self.folder / "out"
        shutil.rmtree(self.out, ignore_errors=True)
        self.out.mkdir()
        self.checkpoint = self.out / "w.checkpoint"

    def train(self, *arguments, **options):
        return self.model.run("train", *arguments, "-o", "out/w", **options)

    def start(self, *arguments, program="graphs", most_bytes=None):
        def prepare():
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            if most_bytes:
                resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

        command = [self.folder / program, "train", *arguments, "-o", "out/w"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(command, cwd=self.folder, text=True, preexec_fn=prepare, **pipes)  # noqa: PLW1509
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def end(self, process):
        printed, said = process.communicate(timeout=support.TIME_LIMIT_S)
        self.assertNotRegex(said, support.SANITIZER_REPORT)
        return printed, said

    def wait_for(self, condition, process):
        while not condition():
            self.assertIsNone(process.poll())
            time.sleep(0.002)

    def start_training(self, *arguments, **options):
        """Returns once an epoch has ended."""
        log = self.folder / "watched.jsonl"
        log.write_text("")
        process = self.start(*arguments, "--log", log, **options)
        self.wait_for(lambda: log.stat().st_size, process)
        return process

    def interrupt(self, *arguments, number=signal.SIGTERM, **options):
        process = self.start_training(*arguments, **options)
        process.send_signal(number)
        said = self.end(process)[1]
        self.assertEqual(process.returncode, -number, said)
        return said

    def files(self):
        return sorted(os.listdir(self.out))

    def assert_refused(self, cause, *arguments, program="graphs"):
        before = {name: (self.out / name).read_bytes() for name in self.files()}
        said = support.Trainer(self.folder / program).run("train", *arguments, "-o", "out/w", status=1).stderr
        self.assertRegex(said, f"out/w.checkpoint: error: .*{cause}")
        self.assertEqual({name: (self.out / name).read_bytes() for name in self.files()}, before)

    # ---- Kills ----

    def outcome(self, printed, log):
        return (self.out / "w").read_bytes(), printed, records_of(self.out / log)

    def test_killed_runs_end_in_the_same_bytes(self):
        seed = int(os.environ.get("LRNN_KILL_SEED", "0"))
        draw, tally = random.Random(seed), {"kills": 0, "runs": 0, "resumed within an epoch": 0}
        for number, (kind, (program, *arguments)) in enumerate(KINDS.items()):
            log = "log.csv" if number % 2 else "log.jsonl"
            arguments += ["--json", "--log", f"out/{log}"]
            self.setUp()
            start = time.monotonic()
            wanted = self.outcome(self.end(self.start(*arguments, program=program))[0], log)
            longest = time.monotonic() - start
            while tally["kills"] < KILLS * (number + 1) / len(KINDS):
                self.setUp()
                printed = self.kill_until_done(program, arguments, draw, longest, tally)
                self.assertEqual(self.outcome(printed, log), wanted, f"{kind}, with seed {seed}")
                self.assertEqual(self.files(), [log, "w", "w.checkpoint"])
        if "LRNN_KILLS" in os.environ:
            print(tally, file=sys.stderr)

    def kill_until_done(self, program, arguments, draw, longest, tally):
        """A restart loop, which is left in peace after its fifth kill."""
        tally["runs"] += 1
        for attempt in range(6):
            extras = [f"--threads={draw.randint(1, 3)}", f"--checkpoint-every={draw.choice([0, 0.002, 0.02])}"]
            process = self.start(*arguments, *extras, "--resume", program=program)
            number = draw.choice([signal.SIGKILL] * 6 + [signal.SIGINT, signal.SIGTERM])
            if attempt < 5:
                time.sleep(draw.uniform(0, longest))
                process.send_signal(number)
            printed, said = self.end(process)
            tally["resumed within an epoch"] += ": in epoch" in said
            if process.returncode == 0:
                return printed
            self.assertEqual(process.returncode, -number, said)
            tally["kills"] += 1
        raise AssertionError("the last attempt was not killed")

    def test_the_order_in_which_embedded_atoms_are_met_changes_nothing(self):
        """Loading weights places them by name. Doubles keep the least difference in the norm that is clipped."""
        model = self.compile(GRAPHS, "--double", name="doubles")
        model.run("train", "graphs.txt", "--epochs=0", "-o", "out/start")
        command = ("train", "graphs.txt", "--epochs=3", "--clip=0.1", "--resume")
        model.run(*command, "-o", "out/w")
        model.run(*command, "--weights=out/start", "-o", "out/sorted")
        self.assertEqual(self.checkpoint.read_bytes(), (self.out / "sorted.checkpoint").read_bytes())

    # ---- Signals ----

    def test_a_signal_saves_a_checkpoint_and_says_how_to_go_on(self):
        for number in signal.SIGINT, signal.SIGTERM:
            self.setUp()
            said = self.interrupt(*ENDLESS, number=number)
            self.assertIn("the checkpoint is out/w.checkpoint. To go on, run the same command with --resume", said)
            self.assertEqual(self.files(), ["w.checkpoint"])

    def test_a_signal_while_loading_stops_at_once(self):
        process = self.start("-")
        process.stdin.write(self.graphs)  # more than a pipe holds, so it has begun to read
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(support.TIME_LIMIT_S), -signal.SIGINT)
        self.assertEqual(self.files(), [])

    def test_a_second_signal_ends_a_run_that_is_stuck(self):
        os.mkfifo(self.out / "log")
        process = self.start("facts.txt", "links.txt", "--epochs=1000000", "--log=out/log", program="links")
        with open(self.out / "log", "rb", buffering=0) as log:
            log.read(1)
            with open(os.open(self.out / "log", os.O_WRONLY | os.O_NONBLOCK), "wb", buffering=0) as filler:
                while filler.write(b" "):
                    pass
            time.sleep(0.3)  # for its next record to meet the full pipe
            while process.poll() is None:
                process.send_signal(signal.SIGTERM)
                time.sleep(0.1)
        self.assertEqual(process.returncode, -signal.SIGTERM)

    def test_a_signal_that_ends_the_reader_of_its_messages_too_leaves_a_checkpoint(self):
        process = self.start_training(*ENDLESS)
        process.stderr.close()
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(support.TIME_LIMIT_S), -signal.SIGINT)
        self.assertEqual(self.files(), ["w.checkpoint"])

    # ---- What is left ----

    def test_a_finished_checkpoint_that_is_an_input_is_kept(self):
        self.train(*SHORT, "--resume")
        before = self.checkpoint.read_bytes()
        self.train(*SHORT, "--weights", self.checkpoint)
        self.assertEqual((self.out / "w.checkpoint.1").read_bytes(), before)

    def test_success_leaves_only_the_weights(self):
        self.train(*SHORT, "--checkpoint-every=0")
        self.assertEqual(self.files(), ["w"])

    def test_resuming_a_finished_run_trains_no_further(self):
        self.train("graphs.txt", "--epochs=1", "--validation=0.1")
        command = (*SHORT, "--weights=out/w", "--resume", "--json", "--log=out/log")
        first = self.outcome(self.train(*command).stdout, "log")
        again = self.train(*command)
        self.assertIn("training had finished", again.stderr)
        self.assertEqual(self.outcome(again.stdout, "log"), first)
        self.train("graphs.txt", "--epochs=1")
        self.assertEqual(self.files(), ["log", "w"])

    def test_a_fresh_run_sets_an_unfinished_checkpoint_aside(self):
        for number in 1, 2:
            self.interrupt(*ENDLESS)
            saved = self.checkpoint.read_bytes()
            self.assertIn(f"now out/w.checkpoint.{number}", self.train(*SHORT).stderr)
            self.assertEqual((self.out / f"w.checkpoint.{number}").read_bytes(), saved)

    def test_a_checkpoint_opens_as_weights(self):
        self.interrupt(*ENDLESS)
        self.train("graphs.txt", "--epochs=0", "--weights", self.checkpoint)
        weights, checkpoint = header_of(self.out / "w"), header_of(self.checkpoint)
        self.assertEqual(list(weights), [name for name in checkpoint if not name.startswith("#")])
        size = max(entry["data_offsets"][1] for entry in weights.values() if "dtype" in entry)
        content = self.checkpoint.read_bytes()
        start = 8 + int.from_bytes(content[:8], "little")
        self.assertEqual((self.out / "w").read_bytes()[-size:], content[start : start + size])

    def test_an_output_that_is_no_file_gets_no_checkpoint(self):
        self.model.run("train", *SHORT, "-o", "/dev/null", "--checkpoint-every=0")
        self.train(*SHORT, "--checkpoint=/dev/null", "--resume", "--checkpoint-every=0")
        self.assertEqual(self.files(), ["w"])

    # ---- A full disk ----

    def test_a_full_disk_loses_neither_the_run_nor_the_last_checkpoint(self):
        self.train(*SHORT)
        wanted = (self.out / "w").read_bytes()
        self.setUp()
        process = self.start(*SHORT, "--checkpoint-every=0", most_bytes=len(wanted))
        self.assertIn("warning: no checkpoint was saved: cannot write it: File too large", self.end(process)[1])
        self.assertEqual((process.returncode, self.files(), (self.out / "w").read_bytes()), (0, ["w"], wanted))

        self.setUp()
        self.interrupt(*ENDLESS)
        saved = self.checkpoint.read_bytes()
        said = self.interrupt(*ENDLESS, "--resume", most_bytes=len(saved) // 2)
        self.assertIn("an earlier checkpoint is out/w.checkpoint", said)
        self.assertEqual((self.files(), self.checkpoint.read_bytes()), (["w.checkpoint"], saved))

    def test_a_run_whose_weights_cannot_be_saved_can_save_them_elsewhere(self):
        said = self.model.run("train", *SHORT, "--checkpoint", self.checkpoint, "-o", "/dev/full", status=1).stderr
        self.assertIn("--resume", said)
        self.assertIn("training had finished", self.train(*SHORT, "--resume").stderr)

    # ---- Refusals ----

    def test_refuses_the_checkpoint_of_another_run(self):
        self.train("graphs.txt", "--epochs=1")
        (self.out / "w").rename(self.folder / "other")
        self.interrupt(*ENDLESS)
        shutil.copy(self.folder / "watched.jsonl", self.out / "log")
        self.write("targets.txt", "0.5" + self.graphs[1:])
        self.write("kinds.txt", self.graphs.replace("k1)", "k2)", 1))
        self.write("factors.txt", "2\n" * 2500)
        for cause, *arguments in [
            ("other options: epochs was '1000000', not '7'", "graphs.txt", "--epochs=7"),
            ("other options: seed was '0', not '1'", *ENDLESS, "--seed=1"),
            ("other options: validation was '0', not '0.5'", *ENDLESS, "--validation=0.5"),
            ("other data: the queries or their targets differ", "targets.txt", ENDLESS[1]),
            ("other data: the facts differ", "kinds.txt", ENDLESS[1]),
            ("other data: the queries are split or weighed", *ENDLESS, "--query-weights=factors.txt"),
            ("started from other weights", *ENDLESS, "--weights=other"),
        ]:
            self.assert_refused(cause, *arguments, "--resume", "--log=out/log")
        self.assert_refused("another template", "facts.txt", "links.txt", "--resume", program="links")

    def test_refuses_another_rate_of_dropout(self):
        self.train(*SHORT, "--resume")
        self.compile(GRAPHS.replace("dropout=0.2", "dropout=0.25"), name="other")
        self.assert_refused("its dropout differs", *SHORT, "--resume", program="other")

    def test_with_negatives_every_fact_counts(self):
        options = ("links.txt", "--negatives=2", "--epochs=1000000", "--resume")
        self.interrupt("facts.txt", *options, program="links")
        self.write("more.txt", "entity(extra), " + (self.folder / "facts.txt").read_text())
        self.assert_refused("the facts differ", "more.txt", *options, program="links")

    def test_the_same_run_may_be_spelt_otherwise(self):
        self.train(*SHORT, "--resume")
        self.write("saved.txt", "% a comment\n" + self.graphs.replace("\n", "\r\n"))
        options = ("--validation=0.10", "--optimizer=adam", "--init=template", "--cache", self.folder / "cache")
        for _ in range(2):
            self.assertIn("had finished", self.train("saved.txt", "--epochs=6", *options, "--resume").stderr)

    def test_refuses_a_damaged_or_foreign_file(self):
        self.train(*SHORT)
        self.interrupt(*ENDLESS)
        good = self.checkpoint.read_bytes()
        for cause, content in [
            ("the checkpoint is truncated", b""),
            ("the checkpoint is truncated", good[:100]),
            ("the checkpoint is truncated", good[:-1]),
            ("goes on past its last tensor", good + b"\0"),
            ("its checksum does not match", good[:-1] + b"\1"),
            ("its seal does not match", good.replace(b'"run":"1"', b'"run":"2"')),
            ("format version '2'", good.replace(b'"checkpoint":"1"', b'"checkpoint":"2"')),
            ("not a checkpoint: it has only weights", (self.out / "w").read_bytes()),
            ("not a checkpoint: it is not in the safetensors format", b"some notes of mine\n"),
        ]:
            self.checkpoint.write_bytes(content)
            self.assert_refused(cause, *ENDLESS, "--resume")
        self.assert_refused("not a checkpoint", *ENDLESS)

    def test_checks_its_path_before_training(self):
        for cause, *arguments in [
            ("cannot write it", "--checkpoint=missing/c"),
            ("would overwrite an input", "--checkpoint=graphs.txt"),
            ("and -o name the same file", "--checkpoint=./out/w"),
            ("and --log name the same file", "--log=out/../out/w.checkpoint"),
        ]:
            self.assertIn(cause, self.train(*ENDLESS, *arguments, status=1).stderr)
            self.assertEqual(self.files(), [])

    def test_resumes_the_sample_of_version_1(self):
        model = self.compile((SAMPLES / "template.lrnn").read_text(), name="sample")
        options = ("--epochs=100", "--restarts=2", "--lr=0.01", "--batch=1", "--validation=0.5")
        command = ("train", SAMPLES / "examples.txt", *options)
        shutil.copy(SAMPLES / "checkpoint-1.safetensors", self.checkpoint)
        self.assertIn("of run 2", model.run(*command, "-o", "out/w", "--resume").stderr)
        model.run(*command, "-o", "out/whole")
        resumed, whole = (model.values(command[1], "--weights", Path("out", name)) for name in ("w", "whole"))
        self.assert_close(resumed, whole, 1e-3)
