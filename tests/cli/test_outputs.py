"""The trainer's outputs where they meet its inputs, each other, links and the standard streams."""

import os
import shutil

import support

TRAIN = "./model train examples.txt --epochs 2"
NO_TMPFILE = """#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
int __real_open(const char *path, int flags, ...);
int __wrap_open(const char *path, int flags, ...) {
    if ((flags & O_TMPFILE) != O_TMPFILE)
        return __real_open(path, flags, 0666);
    fputs("refused O_TMPFILE\\n", stderr);
    errno = EOPNOTSUPP;
    return -1;
}
"""


class Outputs(support.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.write("model.lrnn", "[preset=linear]\n{1} q :- a.\n{1} q :- b.\n")
        cls.lrnnc("model.lrnn", "-o", "model", env={"CFLAGS": "-O0"})
        cls.write("examples.txt", "1 q :- a.\n0 q :- b.\n" * 10)
        support.run(*TRAIN.split(), "-o", "weights", cwd=cls.folder)
        cls.weights = (cls.folder / "weights").read_bytes()

    def setUp(self):
        self.out = self.folder / "out"
        shutil.rmtree(self.out, ignore_errors=True)
        self.out.mkdir()

    def shell(self, command, **options):
        return support.run("sh", "-c", command, cwd=self.folder, **options)

    def epochs_in(self, text):
        return [record["epoch"] for record in support.json_lines(text)]

    def test_what_is_printed_to_a_closed_stream_reaches_no_file(self):
        for closing, status in (">&-", 1), ("2>&-", 0):
            self.shell(f"{TRAIN} -o out/w --log out/log {closing}", status=status)
            self.assertEqual(self.epochs_in((self.out / "log").read_text()), [1, 2])

    def test_a_log_on_a_standard_stream_joins_what_is_there(self):
        self.write("out/job", "earlier\n")
        self.shell(f"{TRAIN} -o out/w --log /dev/stdout >> out/job")
        self.shell(f"{TRAIN} -o out/w --log /dev/stdout > out/new")
        earlier, *lines = (self.out / "job").read_text().splitlines()
        self.assertEqual(earlier, "earlier")
        for first, second, report, *_ in lines, (self.out / "new").read_text().splitlines():
            self.assertEqual(self.epochs_in(f"{first}\n{second}"), [1, 2])
            self.assertIn("20 queries", report)

    def test_no_report_spoils_a_result_on_standard_output(self):
        for redirection in "| cat > out/w", "> out/w":
            self.assertIn("20 queries", self.shell(f"{TRAIN} -o /dev/stdout {redirection}").stderr)
            self.assertEqual((self.out / "w").read_bytes(), self.weights)
        self.shell("./model prune examples.txt --weights weights --epochs 2 -o /dev/stdout | cat > out/pruned.lrnn")
        self.lrnnc("out/pruned.lrnn", "-o", "out/pruned.c")

    def test_a_result_cannot_share_a_file_with_the_messages(self):
        self.assertEqual(self.shell(f"{TRAIN} -o /dev/stdout > out/w 2>&1 || echo refused").stdout, "refused\n")
        self.assertRegex((self.out / "w").read_text(), r"\A/dev/stdout: error: the messages go to this file too.*\n\Z")

    def test_a_link_to_no_file_yet_is_followed(self):
        (self.out / "latest").symlink_to("next")
        (self.out / "next").symlink_to(self.out / "w")
        self.shell(f"{TRAIN} -o out/latest --resume")
        self.assertEqual(sorted(os.listdir(self.out)), ["latest", "next", "w", "w.checkpoint"])
        self.assertEqual((self.out / "w").read_bytes(), self.weights)

    def test_two_outputs_in_one_place_are_refused_before_training(self):
        (self.out / "link").symlink_to("w")
        for cause, options in [
            ("name the same file", "-o out/w --log out/./w"),
            ("name the same file", "-o out/w --log out/link"),
            ("name the same file", "-o out/w --checkpoint out/link"),
            ("Is a directory", "-o out/w --cache out/w"),
        ]:
            said = self.shell(f"{TRAIN} {options}", status=1).stderr
            self.assertIn(cause, said)
            self.assertNotIn("epoch", said)

    def test_saving_where_every_file_needs_a_name(self):
        self.require("/proc/self/exe")
        self.write("no_tmpfile.c", NO_TMPFILE)
        self.lrnnc("model.lrnn", "-o", "naming", env={"CFLAGS": "-O0 no_tmpfile.c -Wl,--wrap=open"})
        command = TRAIN.replace("model", "naming") + " -o out/w"
        self.assertIn("refused O_TMPFILE", self.shell(command).stderr)
        self.assertIn("File too large", self.shell(f"ulimit -f 0; {command} --seed 1", status=1).stderr)
        self.assertEqual(os.listdir(self.out), ["w"])
        self.assertEqual((self.out / "w").read_bytes(), self.weights)

    def test_the_template_is_safe_from_another_folder(self):
        template = (self.folder / "model.lrnn").read_bytes()
        for command in (
            "train ../examples.txt -o",
            "prune ../examples.txt --weights ../weights -o",
            "train ../examples.txt -o w --log",
        ):
            said = self.shell(f"cd out; ../model {command} ../model.lrnn", status=1).stderr
            self.assertIn("../model.lrnn: error: it exists and is not", said)
        self.assertEqual((self.folder / "model.lrnn").read_bytes(), template)

    def test_a_trainer_on_the_path_does_not_overwrite_itself(self):
        self.require("/proc/self/exe")
        shutil.copy(self.folder / "model", self.out / "found")
        said = self.shell("PATH=out found train examples.txt -o out/found", status=1).stderr
        self.assertIn("would overwrite an input", said)
