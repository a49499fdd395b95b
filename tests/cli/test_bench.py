"""The benchmark's own workings, without data sets or peers. Nothing here depends on how long anything takes."""

import json
import os
import re
import sys
from xml.etree import ElementTree

import support


class Bench(support.TestCase):
    def bench(self, *arguments, status=0):
        env = {"LRNNC": str(support.LRNNC), "LRNN_DATA": str(self.folder / "absent"), "LRNN_PEER_PYTHON": ""}
        return support.run(sys.executable, "-m", "bench", *arguments, cwd=support.ROOT, env=env, status=status)

    def test_says_that_a_peer_is_missing_and_measures_the_rest(self):
        done = self.bench("run", "pyg", "scaling", "nci1-gcn", "literal-order", "-o", self.folder / "results.json")
        self.assertIn("torch_geometric is not installed", done.stdout)
        figures = json.loads((self.folder / "results.json").read_text())["sections"]["scaling"]["literal-order"]
        self.assertEqual(figures["queries"], [5000, 50000])
        self.assertEqual(list(figures["seconds"]), ["train", "predict", "eval", "cv", "ground"])

    def test_missing_data_is_a_failure(self):
        self.assertIn("LRNN_DATA", self.bench("run", "cora", "-o", self.folder / "results.json", status=1).stdout)

    def test_refuses_an_unknown_name(self):
        self.assertIn("nci2", self.bench("run", "nci2", status=1).stderr)

    def test_peak_memory_is_the_commands_own(self):
        launcher, result = self.folder / "measure", self.folder / "cost.json"
        support.run(*os.environ.get("CC", "cc").split(), support.ROOT / "bench/measure.c", "-o", launcher)
        ballast = b"x" * (200 << 20)
        support.run(launcher, result, 60, sys.executable, "-c", f"b'x' * {len(ballast) // 4}")
        self.assertTrue(50 < json.loads(result.read_text())["peak_mb"] < 100)

    def test_publishes_whole_sections_and_keeps_the_others(self):
        def row(peer_cost):
            ours = {"epoch_s": 1, "load_s": 1, "peak_mb": 1}
            peer = dict.fromkeys(ours, peer_cost) | {"version": "1.0", "difference": 0}
            return {"lrnnc": ours, "peer": peer, "default": peer, "difference": 0}

        def block(text, name):
            return re.search(rf"<!-- figures: {name} -->(.*?)<!-- end -->", text, re.DOTALL)[1]

        standard = re.search(r"neuralogic: (.*)", self.bench("run", "--help").stdout)[1].split()
        sections = {
            "neuralogic": {name: {"skipped": "it is absent"} for name in standard} | {"nations": row(40)},
            "ceiling": {"nci1-gin": row(0.5), "graphlets-max": row(1)},
            "pyg": {"nci1-gin": row(3)},
            "predictor": {"molecule-gnn": {"skipped": "it is absent"}},
        }
        results = self.write("figures.json", json.dumps({"machine": "a test", "minutes": 1, "sections": sections}))
        before = (support.ROOT / "docs/performance.md").read_text()
        page = self.write("page.md", before)
        kept = "| A predictor, for one molecule | 1.00 µs | another |"
        marks = f"<!-- figures: headlines -->\n| a |\n| - |\n{kept}\n\n<!-- end -->\n"
        readme = self.write("README.md", marks)
        remarks = self.bench("publish", results, "--page", page, "--readme", readme).stderr
        self.assertIn("pyg is not published", remarks)
        self.assertIn("predictor is not published", remarks)
        text = page.read_text()
        self.assertIn("| nations | 1.00 s | 40.0 s | 40.0× |", text)
        for name in ("pyg", "learning", "predictor"):
            self.assertEqual(block(text, name), block(before, name))
        for name in ("neuralogic", "ceiling"):
            self.assertIn("measured on a test.", block(text, name))
        old, new = (block(page_text, "targets").splitlines() for page_text in (before, text))
        self.assertEqual(
            [line for line in new if line not in old],
            ["| Epoch: ours over the ceiling's, greatest | 2.00× | ≤ 1.25× | **missed** | `ceiling` |"],
        )
        self.assertEqual(len(new), len(old))
        by_hand = "An epoch, against C written by hand for one model"
        self.assertEqual(
            block(readme.read_text(), "headlines").strip().splitlines()[2:],
            [kept, f"| {by_hand} | From **2.00 times slower** to 1.00 times faster | a test |"],
        )
        labels = [element.text for element in ElementTree.parse(self.folder / "page.svg").iter()]
        self.assertEqual(labels.count("40.0×"), 3)
