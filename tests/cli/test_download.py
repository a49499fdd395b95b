"""examples/download.py against a server on this machine, with a table of sources of its own."""

import csv
import functools
import gzip
import hashlib
import http.server
import shutil
import threading

import support

EXAMPLES = support.ROOT / "examples"
FILES = {  # each holds its own name
    "plain/a b.txt": "owner/repo/1/a b.txt",
    "zipped/one.txt": "owner/repo/1/all.zip",
    "zipped/two.txt": "owner/repo/1/all.zip",
    "tarred/three.txt": "owner/repo/1/all.tar.gz",
    "packed/four.csv": "owner/repo/1/four.csv.gz",
}


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Download(support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        served = cls.write("served/owner/repo/1/a b.txt", "plain/a b.txt").parent
        cls.write("served/owner/repo/1/four.csv.gz", gzip.compress(b"packed/four.csv"))
        cls.write("served/owner/repo/1/cut.csv.gz", gzip.compress(b"bad/cut.csv")[:-9])
        for name in FILES:
            cls.write(f"members/inner/{name}", name)
        for form in ("zip", "gztar"):
            shutil.make_archive(str(served / "all"), form, cls.folder / "members")
        bad = {
            "bad/altered": "owner/repo/1/a b.txt",
            "bad/absent": "owner/none",
            "bad/cut.csv": "owner/repo/1/cut.csv.gz",
        }
        rows = (f"{f}\t{source}\t{hashlib.sha256(f.encode()).hexdigest()}\n" for f, source in (FILES | bad).items())
        cls.write("repo/examples/sources.tsv", "file\tsource\tsha256\n" + "".join(rows))
        cls.script = shutil.copy(EXAMPLES / "download.py", cls.folder / "repo/examples")

        handler = functools.partial(QuietHandler, directory=cls.folder / "served")
        server = http.server.HTTPServer(("127.0.0.1", 0), handler)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        cls.addClassCleanup(server.server_close)
        cls.addClassCleanup(server.shutdown)
        cls.mirror = f"http://127.0.0.1:{server.server_port}"

    def setUp(self):
        self.data = self.folder / self.id()

    def download(self, *sets, status=0):
        env = {"LRNN_DATA": str(self.data), "no_proxy": "*"}
        return support.run(self.script, "--mirror", self.mirror, *sets, env=env, status=status)

    def present(self):
        return {str(path.relative_to(self.data)): path.read_text() for path in self.data.rglob("*") if path.is_file()}

    def test_keeps_the_good_files_and_names_the_bad(self):
        printed = self.download(status=1).stderr
        self.assertEqual(self.present(), {name: name for name in FILES})
        self.assertRegex(printed, r"altered: error: .*checksum.*\n.*absent: error: .*404.*\n.*cut.csv: error: ")

    def test_takes_only_the_sets_that_are_named_and_only_once(self):
        self.assertEqual(self.download("zipped").stdout.count("downloaded /"), 2)
        self.assertEqual(self.download("zipped").stdout.count("checked /"), 2)
        self.assertEqual(len(self.present()), 2)
        self.assertIn("the sets are plain, zipped", self.download("ziped", status=2).stderr)

    def test_downloads_into_the_checkout_by_default(self):
        support.run(self.script, "--mirror", self.mirror, "plain", env={"LRNN_DATA": "", "no_proxy": "*"})
        self.assertEqual((self.folder / "repo/data/plain/a b.txt").read_text(), "plain/a b.txt")

    def test_never_replaces_a_file(self):
        self.write(f"{self.id()}/plain/a b.txt", "edited")
        self.assertIn("remove it", self.download("plain", status=1).stderr)
        self.assertEqual(self.present(), {"plain/a b.txt": "edited"})

    def test_the_real_table_pins_every_source(self):
        with (EXAMPLES / "sources.tsv").open() as table:
            for row in csv.DictReader(table, delimiter="\t"):
                self.assertRegex(row["source"], r"^[\w-]+/[\w-]+/([0-9a-f]{40}|[\d.]+)/")
                self.assertRegex(row["sha256"], r"^[0-9a-f]{64}$")
