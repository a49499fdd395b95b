"""Getting the compiler, and the committed sample of its output."""

import shutil

import support


class Setup(support.TestCase):
    def test_the_sample_is_current(self):
        support.run(support.LRNNC, "examples/water/water.lrnn", "-o", self.folder / "water.c", cwd=support.ROOT)
        sample = support.ROOT / "generated/water.c"
        self.assertEqual(sample.read_text(), (self.folder / "water.c").read_text(), "`make sample` writes it again")

    def test_bootstrap_names_what_is_missing_where_it_cannot_install(self):
        path = self.folder / "bin"
        path.mkdir()
        for tool in ("bash", "dirname", "env", "id", "mkdir", "make", "pkg-config"):
            (path / tool).symlink_to(shutil.which(tool))
        env = {"PATH": str(path), "BUILD": str(self.folder / "build"), "CC": "cc"}
        done = support.run(support.ROOT / "bootstrap", "demo", env=env, status=1)
        self.assertEqual(done.stdout, "Missing packages: build-essential flex bison libcsv-dev python3\n")
        self.assertIn("Install them", done.stderr)

    def test_bootstrap_refuses_an_unknown_task(self):
        self.assertIn("usage:", support.run(support.ROOT / "bootstrap", "dmeo", status=2).stderr)
