"""Getting the compiler, and the committed sample of its output."""

import os
import re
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

    def test_bootstrap_names_what_is_too_old(self):
        for package, version in ("glib-2.0", "2.66.8"), ("jansson", "2.9"):
            self.write(f"old/{package}.pc", f"Name: {package}\nDescription: old\nVersion: {version}\n")
        self.write("old/bison", "#!/bin/sh\necho 'bison (GNU Bison) 2.3'\n").chmod(0o755)
        self.write("old/neuralogic-0.8.1.dist-info/METADATA", "Name: neuralogic\nVersion: 0.8.1\n")
        old = str(self.folder / "old")
        env = {
            "PKG_CONFIG_PATH": old,
            "PYTHONPATH": old,
            "PATH": f"{old}:{os.environ['PATH']}",
            "BUILD": old,
            "CC": "cc",
        }
        said = support.run(support.ROOT / "bootstrap", "demo", env=env, status=1).stderr
        found = re.findall(r"(?m)^(\w+).* is ([\d.]+), but ([\d.]+) or later", said)
        self.assertEqual(
            found,
            [
                ("GLib", "2.66.8", "2.68"),
                ("Jansson", "2.9", "2.13"),
                ("Bison", "2.3", "3.7"),
                ("PyNeuraLogic", "0.8.1", "0.9"),
            ],
        )

    def test_the_runtime_calls_nothing_that_came_with_jansson_2_14(self):
        called = re.findall(r" U (json_\w+)", support.run("nm", support.LRNNC.with_name("liblrnn.a")).stdout)
        self.assertIn("json_object_get", called)
        self.assertEqual([name for name in called if re.match(r"json_object_(getn|setn|deln|iter_key_len)", name)], [])

    def test_bootstrap_refuses_an_unknown_task(self):
        self.assertIn("usage:", support.run(support.ROOT / "bootstrap", "dmeo", status=2).stderr)
