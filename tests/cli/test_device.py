"""Training on a device, against the CPU. $DEVICE is opencl unless it is set.

A device takes long to compile a template, so there are two, and many options. FULL=1 runs all of them in doubles too.
"""

import ctypes.util
import fcntl
import os
import random
import re
import select
import shlex
import signal
import subprocess
import sys
from unittest import mock

import support
from test_mpi import LAUNCHER, MPIRUN, tensors_of

sys.path.append(str(support.ROOT / "tests/device"))
import devices

DEVICE = os.environ.get("DEVICE", "opencl")
OPERATIONS = (support.ROOT / "tests/device/operations.lrnn").read_text()
GRAPHS = """[preset=linear]
{3} @embed_kind(K) :- *kind(_, K).
node(X) :- *kind(X, K), {3,3} embed_kind(K). [transformation=tanh]
near(X) :- {3,3} node(Y), *edge(X, Y).
near/1 [transformation=tanh, dropout=0.2]
$last={1,3} label :- near(X).
label/0 [transformation=sigmoid]
{3,3} class :- near(X).
class/0 [transformation=softmax]
{1,3} amount :- near(X).
{3,3} scores :- near(X).
{2,3} normal :- near(X).
{1,3} link(X, Y) :- node(X) * node(Y).
link/2 [transformation=sigmoid]
{1} amount :- relu(a(X) * a(X)) * b(X).
"""


def synthetic_graph(draw, size=None):
    size = size or draw.randrange(2, 7)
    return ", ".join(
        f"kind({i}, k{int(draw.expovariate(0.3))}), edge({i}, {draw.randrange(size)})" for i in range(size)
    )


def labelled(head, count=24):
    """`head` gives the queries of an example from a number. Every eleventh example derives nothing."""
    draw = random.Random(1)
    facts = ("edge(0, 1)" if i % 11 == 10 else synthetic_graph(draw) for i in range(count))
    return "".join(f"{head(i)} :- {body}.\n" for i, body in enumerate(facts))


def one_hot(i):
    return [int(i % 3 == k) for k in range(3)]


def hub(size):
    """Node 0 has all others as neighbours, and is a neighbour of each. No two nodes are alike."""
    nodes = (f"kind({i}, k{i}), edge(0, {i}), edge({i}, 0), edge({i}, {i * 7 % size})" for i in range(size))
    return ", ".join(nodes)


FILES = {
    "labels.txt": labelled(lambda i: f"{int(i % 3 == 0)} label"),
    "classes.txt": labelled(lambda i: f"{one_hot(i)} class"),
    "amounts.txt": labelled(lambda i: f"{i % 5 / 2 - 1} amount"),
    "scores.txt": labelled(lambda i: f"{one_hot(i)} scores"),
    "normal.txt": labelled(lambda i: f"[{i % 5 / 2}, ?] normal"),
    "mixed.txt": labelled(lambda i: f"{i % 2 if i % 5 else '?'} label, {i} amount, [1, ?, 0.{i}] scores"),
    "hub.txt": f"{hub(300)}.\n",
    "nodes.txt": "".join(f"{i % 2} link({i}, {i * i % 40}).\n" for i in range(40)),
    "links.txt": "".join(f"1 link({i}, {i * 3 % 40}).\n" for i in range(1, 40)),
    "factors.txt": "".join(f"{i % 4}\n" for i in range(24)),
}


class OnDevice(support.TestCase):
    template, flags, tolerance = GRAPHS, (), 5e-5

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        if lack := devices.lack(DEVICE):
            (cls().fail if "LRNN_REQUIRE_TOOLS" in os.environ else cls().skipTest)(lack)
        with mock.patch.dict(os.environ, devices.linking()):
            cls.model = cls.compile(cls.template, "--gpu", *cls.flags)
        cls.server = devices.Server(cls.model.path, DEVICE)
        for name, text in FILES.items():
            cls.write(name, text)

    @classmethod
    def tearDownClass(cls):
        done = cls.server.end()
        cls().assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def run_on(self, device, *arguments, status=0):
        done = self.server.run(*arguments, "--device", device)
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertNotRegex(done.stderr, support.SANITIZER_REPORT)
        return done

    def assert_alike(self, got, wanted, place="result"):
        if isinstance(wanted, dict):
            self.assertEqual(list(got), list(wanted), place)
            for key in wanted.keys() - {"seconds", "auc_roc", "auc_pr"}:  # rounding breaks the ties of equal examples
                self.assert_alike(got[key], wanted[key], f"{place}.{key}")
        elif isinstance(wanted, list):
            for index, pair in enumerate(zip(got, wanted, strict=True)):
                self.assert_alike(*pair, f"{place}[{index}]")
        elif isinstance(wanted, float):
            tolerance = self.tolerance if ".weights" in place else max(self.tolerance, 1e-6)  # reports have 8 digits
            self.assertAlmostEqual(got, wanted, delta=tolerance * max(1, abs(wanted)), msg=place)
        else:
            self.assertEqual(got, wanted, place)

    def train(self, device, *arguments):
        """All that a run leaves. `launches` becomes its kernels."""
        done = self.run_on(device, "train", *arguments, "-o", "w", "--log", "log", "--json")
        self.launches = done.launches
        self.assertEqual("lrnn_update_weights" in done.launches, device != "cpu")
        records = support.json_lines((self.folder / "log").read_text())
        return {
            "weights": tensors_of(self.folder / "w"),
            "printed": support.json_lines(done.stdout),
            "log": sorted(records, key=lambda record: record["run"]),  # on the CPU, members run side by side
        }

    def compare(self, options):
        arguments = [*([] if "--epochs" in options else ["--epochs=2"]), *shlex.split(options)]
        arguments += [] if "--batch" in options else ["--batch=8"]
        wanted, got = self.train("cpu", *arguments), self.train(DEVICE, *arguments)
        self.assert_alike(got, wanted)
        return got

    def compare_values(self, *arguments):
        """Returns the kernels."""
        got, wanted = (self.run_on(device, "predict", *arguments, "--json") for device in (DEVICE, "cpu"))
        self.assert_alike(support.json_lines(got.stdout), support.json_lines(wanted.stdout))
        self.assertTrue(got.ran_on_device)
        return got.launches

    def assert_same_nan(self, *arguments):
        got, wanted = (self.run_on(device, "train", *arguments, "-o", "never", status=1) for device in (DEVICE, "cpu"))
        self.assertIn("nan", got.launches)
        self.assertIn("NaN", got.stderr.splitlines()[-1])
        self.assertEqual(got.stderr.splitlines()[-1], wanted.stderr.splitlines()[-1])
        self.assertFalse((self.folder / "never").exists())

    def compare_each(self, *lists):
        for options in lists:
            with self.subTest(options):
                self.compare(options)


class Operations(OnDevice):
    template = OPERATIONS

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        draw = random.Random(2)
        values = (
            ", ".join(f"{[round(draw.uniform(-1, 1), 2) for _ in 'abc']} x({i})" for i in range(4)) for _ in "abc"
        )
        facts = (f"{synthetic_graph(draw, 4)}, edge(0, 1), edge(0, 2), edge(0, 3), place(1), {x}" for x in values)
        cls.write("all.txt", "".join(f"[3, 2, 1] all :- {text}.\n" for text in facts))

    def test_every_kernel_gives_the_values_and_gradients_of_the_cpu(self):
        self.compare("all.txt --optimizer=sgd --lr=0.01 --clip=20 --batch=2")
        launches = self.launches + self.compare_values("all.txt", "--weights=w")
        self.lrnnc("model.lrnn", "--gpu", *self.flags, "-o", "model.c")
        calls = dict(re.findall(r'ROW_KERNEL\((\w+)\).*\n\s*"\s*(.*);', (self.folder / "model.c").read_text()))
        launched = set(re.findall(r"\w+", " ".join(calls.get(name, name) for name in launches)))
        self.assertEqual(sorted(self.all_kernels() - launched), [])
        for function in self.all_functions():
            ways = {"adjoint" in call for name, call in calls.items() if name in launches and function in call}
            self.assertEqual(ways, {False, True}, function)

    @staticmethod
    def all_kernels():
        """The functions that the compiler may call, and the kinds of sum. `extreme` and `factors` have two names."""
        folder = support.ROOT / "runtime/device"
        text = (folder / "stages.h").read_text() + (folder / "operations.h").read_text()
        names = set(re.findall(r"(?:void|#define) (lrnn_\w+_(?:forward|backward|gradient|adjoint|inputs))\(", text))
        names = {name for name in names if not re.match("lrnn_(extreme|factors)_", name)}
        sums = {"LRNN_SCALAR_WEIGHT", "LRNN_SCALAR_VALUE", "LRNN_ELEMENTWISE", "LRNN_GRADIENT_OF_PRODUCTS"}
        return names | sums | {"product", *re.findall(r"_KERNEL\((\w+)", (folder / "common.h").read_text())}

    @staticmethod
    def all_functions():
        rows = (support.ROOT / "runtime/kernels/transformations.h").read_text()
        return ["LRNN_LEAKYRELU", *(f"LRNN_{name}" for name in re.findall(r"^LRNN_ACTIVATION\(\w+, (\w+)", rows, re.M))]

    def test_a_nan_that_a_maximum_would_hide_is_named(self):
        self.write("nan.txt", (self.folder / "all.txt").read_text() + "[0, 0, 0] all :- -1 radicand(a), 4 radicand(b).")
        self.assert_same_nan("nan.txt", "--epochs=1")


class Training(OnDevice):
    def test_losses(self):
        self.compare_each(
            "labels.txt --loss=xent",
            "classes.txt --loss=xent",
            "classes.txt --loss=mse",
            "amounts.txt --loss=mae --optimizer=sgd",
            "amounts.txt --loss=huber --huber-delta=0.4",
            "normal.txt --loss=gaussian",
            "scores.txt --loss=logits",
            "scores.txt --loss=binary-logits",
        )

    def test_gaps_and_factors(self):
        self.compare_each(
            "mixed.txt",
            "mixed.txt --batch=2 --optimizer=sgd --lr=0.001",
            "labels.txt --class-weights=1,5 --query-weights=factors.txt",
            "classes.txt --class-weights=balanced",
        )

    def test_updates(self):
        self.compare_each(
            "labels.txt --optimizer=sgd --batch=1 --epochs=1",
            "labels.txt --optimizer=momentum --warmup=0.3 --schedule=linear",
            "labels.txt --optimizer=adamw --weight-decay=0.5 --batch=24 --epochs=4",
            "labels.txt --optimizer=sgd --lr=0.1 --clip=0.1",
            "labels.txt --l1=0.01 --l2=0.1 --clip=0.5",
        )

    def test_frozen_weights_stay(self):
        options = "labels.txt --optimizer=sgd --lr=0.5 --clip=0.1 --l2=0.1 --freeze='last embed_kind*'"
        self.run_on("cpu", "train", "labels.txt", "--epochs=0", "-o", "initial")
        before, after = tensors_of(self.folder / "initial"), self.compare(options)["weights"]
        self.assertEqual(after["last"], before["last"])
        self.assertNotEqual(after, before)

    def test_one_graph(self):
        self.compare_each(
            "hub.txt nodes.txt --batch=40",
            "hub.txt nodes.txt --batch=16",
            "hub.txt links.txt --negatives=5 --no-rank",
            "hub.txt links.txt --negatives=3 --no-rank --loss=xent --corrupt=last",
        )

    def test_long_sums_and_samples_of_them(self):
        self.write("hubs.txt", f"1 label :- {hub(1500)}.\n0 label :- {hub(200)}.\n")
        self.compare_each("hubs.txt --optimizer=sgd --lr=1", "hubs.txt --optimizer=sgd --lr=1 --neighbours=2")

    def test_choosing_among_epochs_and_runs(self):
        self.compare_each(
            "labels.txt --validation=0.3 --patience=2 --epochs=12 --lr=0.1",
            "labels.txt --validation=0.3 --restarts=3",
            "labels.txt --ensemble=2",
        )

    def test_cross_validation(self):
        arguments = ("cv", "labels.txt", "--folds=3", "--epochs=2", "--batch=8", "--json")
        got, wanted = (self.run_on(device, *arguments) for device in (DEVICE, "cpu"))
        self.assertEqual(got.launches["lrnn_update_weights"], 3 * 2 * 2)
        self.assert_alike(support.json_lines(got.stdout), support.json_lines(wanted.stdout))

    def test_the_bytes_repeat_whatever_the_threads_and_the_cache(self):
        results = set()
        for more in [], [], ["--threads=1"], ["--threads=3"], ["--cache=cache"], ["--cache=cache"]:
            self.train(DEVICE, "mixed.txt", "--epochs=2", "--batch=30", "--validation=0.2", *more)
            results.add((self.folder / "w").read_bytes())
        self.assertEqual(len(results), 1)

    def test_a_nan_is_named_and_nothing_is_saved(self):
        huge = "1e200" if self.flags else "1e30"
        self.write("nan.txt", FILES["amounts.txt"] + f"1 amount :- {huge} a(1), 1 b(1), {huge} a(2), -1 b(2).\n")
        self.assert_same_nan("nan.txt", "--epochs=3")

    # ---- Memory ----

    def test_data_beyond_the_memory_is_streamed_and_a_batch_goes_in_rounds(self):
        self.write("many.txt", labelled(lambda i: f"{i % 2} label", 300))
        options = "many.txt --batch=120 --validation=0.2"
        self.compare(options)
        whole = self.launches
        self.compare(f"{options} --device-memory=400K")
        self.assertEqual(self.launches["lrnn_update_weights"], whole["lrnn_update_weights"])
        self.assertGreater(self.launches["lrnn_find_losses"], 3 * whole["lrnn_find_losses"])

    def test_what_cannot_fit_is_refused_before_any_step(self):
        self.write("large.txt", FILES["labels.txt"] + f"1 label :- {hub(3000)}.\n")
        for size, message in (
            ("1M", r"example 25 needs [\d.]+ MB on .* there is room for [\d.]+ MB; set --neighbours"),
            ("100K", r"the weights and the optimiser need [\d.]+ MB"),
        ):
            done = self.run_on(DEVICE, "train", "large.txt", f"--device-memory={size}", "-o", "never", status=1)
            self.assertRegex(done.stderr, message)
            self.assertFalse(done.launches)

    # ---- Other processes ----

    def interrupt(self, device, arguments):
        """Its log is a small pipe, so it cannot finish before the signal."""
        ours, theirs = os.pipe()
        fcntl.fcntl(theirs, fcntl.F_SETPIPE_SZ, 4096)
        command = [self.model.path, "train", *arguments, "--device", device, "-o", "w", "--log", f"/dev/fd/{theirs}"]
        with subprocess.Popen(
            command, cwd=self.folder, pass_fds=[theirs], stderr=subprocess.PIPE, text=True
        ) as process:
            os.close(theirs)
            with open(ours, "rb") as log:
                select.select([log], [], [], support.TIME_LIMIT_S)
                process.send_signal(signal.SIGTERM)
                log.read()
            said = process.stderr.read()
        self.assertEqual(process.returncode, -signal.SIGTERM, said)
        return (self.folder / "w.checkpoint").read_bytes()

    def test_a_checkpoint_resumes_on_either_device(self):
        arguments = ["labels.txt", "--epochs=50", "--batch=10", "--validation=0.2", "--lr=0.001"]
        wanted = self.train(DEVICE, *arguments)["weights"]
        saved = {
            device: self.interrupt(device, [*arguments, "--checkpoint=w.checkpoint"]) for device in (DEVICE, "cpu")
        }
        for first, second in (DEVICE, DEVICE), (DEVICE, "cpu"), ("cpu", DEVICE):
            with self.subTest(first=first, second=second):
                self.write("w.checkpoint", saved[first])
                got = self.train(second, *arguments, "--resume")["weights"]
                self.assertLess(self.launches["lrnn_update_weights"], 100)
                self.assertEqual(got, wanted) if first == second else self.assert_alike(got, wanted, "result.weights")
        (self.folder / "w.checkpoint").unlink()

    def test_a_loop_through_the_c_api(self):
        self.lrnnc("model.lrnn", "--gpu", *self.flags, "-o", "model.so")
        compiler, flags = shlex.split(os.environ.get("CC", "cc")), shlex.split(self.lrnnc("--cflags").stdout)
        source = support.ROOT / "tests/device/client.c"
        support.run(*compiler, source, *flags, "-O0", "./model.so", "-o", "client", cwd=self.folder)
        results = []
        for device in DEVICE, "cpu":
            losses = support.run("./client", device, "labels.txt", "w", cwd=self.folder).stdout
            results.append({"losses": support.json_lines(losses), "weights": tensors_of(self.folder / "w")})
        self.assert_alike(*results)
        self.assertNotEqual(*results, "a device rounds in another way")

    def test_ranks_learn_what_one_process_does(self):
        self.require("mpicc", MPIRUN)
        self.lrnnc("model.lrnn", "--gpu", "--mpi", *self.flags, "-o", "ranks")
        arguments = ["labels.txt", "--epochs=2", "--batch=8", "--validation=0.2", "--clip=0.5"]
        wanted = self.train("cpu", *arguments)["weights"]
        command = [MPIRUN, "-n", 2, "./ranks", "train", *arguments, "--device", DEVICE, "-o", "shared"]
        self.assertIn(f"--device {DEVICE} (", support.run(*command, cwd=self.folder, env=LAUNCHER).stderr)
        self.assert_alike(tensors_of(self.folder / "shared"), wanted, "result.weights")


if os.environ.get("FULL"):

    class OperationsInDoubles(Operations):
        flags, tolerance = ("--double",), 1e-10

    class TrainingInDoubles(Training):
        flags, tolerance = ("--double",), 1e-10


class WithoutDevice(support.TestCase):
    TEMPLATE = "[preset=linear]\n{2,2} q :- {2,2} a. [transformation=tanh]\n"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.write("examples.txt", "[1, 0] q :- [1, 2] a.\n")
        # Makes the library that $HIDDEN names seem absent.
        cls.write(
            "hide.c",
            """#include <stdlib.h>
            #include <string.h>
            void *__real_dlopen(const char *, int);
            void *__wrap_dlopen(const char *name, int flags) {
                return getenv("HIDDEN") && strstr(name, getenv("HIDDEN")) ? NULL : __real_dlopen(name, flags);
            }""",
        )
        with mock.patch.dict(os.environ, CFLAGS=f"-O0 {shlex.quote(str(cls.folder))}/hide.c -Wl,--wrap=dlopen"):
            cls.model = cls.compile(cls.TEMPLATE, "--gpu")

    def refusal(self, model, device, **variables):
        said = model.run("train", "examples.txt", "--device", device, "-o", "never", status=1, env=variables).stderr
        self.assertFalse((self.folder / "never").exists())
        return said

    def test_a_device_needs_its_kernels(self):
        self.assertIn("compiled with --gpu", self.refusal(self.compile(self.TEMPLATE, name="plain"), "opencl"))

    def test_a_missing_driver_is_named(self):
        self.assertRegex(self.refusal(self.model, "cuda", HIDDEN="libcuda"), "libcuda.so.1.* NVIDIA's driver")
        self.assertRegex(self.refusal(self.model, "opencl", HIDDEN="libOpenCL"), "libOpenCL.so.1.* ocl-icd-libopencl1")

    def test_a_missing_library_is_named(self):
        if lack := devices.lack(DEVICE):
            self.skipTest(lack)
        for library in ("libclblast",) if DEVICE == "opencl" else ("libnvrtc", "libcublas"):
            self.assertRegex(self.refusal(self.model, DEVICE, HIDDEN=library), f"{library}.* was not found")

    def test_a_small_job_stays_on_the_cpu_and_says_so(self):
        self.assertIn(" --device cpu", self.model.run("train", "examples.txt", "-o", "w").stderr)

    def test_nvrtc_compiles_every_kernel(self):
        if not ctypes.util.find_library("nvrtc"):
            self.skipTest("needs NVRTC")
        source = shlex.quote(str(support.ROOT / "tests/device/compile_for_cuda.c"))
        flags = f"-O0 {source} -I{shlex.quote(str(support.ROOT))}/runtime -Wl,--wrap=main,-u,lrnn_trainer_main"
        self.write("operations.lrnn", OPERATIONS)
        for precision in [[], ["--double"]] if os.environ.get("FULL") else [[]]:
            self.lrnnc("operations.lrnn", "--gpu", *precision, "-o", "compile", env={"CFLAGS": flags})
            support.run(self.folder / "compile")
