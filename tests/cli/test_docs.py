"""Runs the examples of the README and of docs/, and follows the links of every page.

A `prolog` block must compile as a template or read as examples. If its first line is `% NAME.ext`, it is saved under
that name for the commands of its page. In a `console` block, each `$ command` must print the lines that follow it.
There, numbers may differ slightly, and a line `...` stands for any lines.
"""

import math
import os
import re
import shutil

import support

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"% ([\w-]+\.\w+)\n")
NUMBER = re.compile(r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)")
LINK = re.compile(r"\]\(([^)\s]+)\)")
CODE = re.compile(r"^```.*?^```|`[^`\n]+`", re.MULTILINE | re.DOTALL)


def same_line(got, wanted):
    got_parts, wanted_parts = (NUMBER.split(" ".join(line.split())) for line in (got, wanted))
    numbers = zip(got_parts[1::2], wanted_parts[1::2], strict=False)
    return got_parts[::2] == wanted_parts[::2] and all(
        math.isclose(float(a), float(b), rel_tol=1e-4, abs_tol=1e-4) for a, b in numbers
    )


def same_lines(got, wanted):
    if wanted[:1] == ["..."]:
        return any(same_lines(got[skipped:], wanted[1:]) for skipped in range(len(got) + 1))
    if not got or not wanted:
        return got == wanted
    return same_line(got[0], wanted[0]) and same_lines(got[1:], wanted[1:])


class Pages(support.TestCase):
    def check_prolog(self, folder, text):
        path = folder / "block.lrnn"
        path.write_text(text, encoding="utf-8")
        as_template = self.lrnnc(path, "--check", "-Werror", status=None)
        if as_template.returncode != 0:
            as_data = self.lrnnc(self.write("any.lrnn", "q :- a."), "--check", "--data", path, status=None)
            self.assertEqual(as_data.returncode, 0, as_template.stderr + as_data.stderr)

    def check_session(self, folder, text):
        environment = {"PATH": f"{support.LRNNC.parent}{os.pathsep}{os.environ['PATH']}", "CFLAGS": "-O0"}
        for exchange in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
            command, *wanted = exchange.splitlines()
            status = int(any("error:" in line for line in wanted))
            printed = support.run("sh", "-c", f"exec 2>&1; {command}", cwd=folder, env=environment, status=None)
            self.assertEqual(printed.returncode, status, f"{command}\n{printed.stdout}")
            self.assertTrue(
                not wanted or same_lines(printed.stdout.splitlines(), wanted), f"{command}\n{printed.stdout}"
            )

    def check_page(self, page):
        folder = self.folder / page.stem
        shutil.copytree(support.ROOT / "examples", folder / "examples")
        for language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
            with self.subTest(page=page.name, block=text.partition("\n")[0]):
                if language == "console":
                    self.check_session(folder, text)
                elif language == "prolog" and (name := FILE_NAME.match(text)):
                    (folder / name[1]).write_text(text, encoding="utf-8")
                    self.assertRegex(page.read_text(encoding="utf-8"), rf"(?m)^(\$|import) .*\b{re.escape(name[1])}")
                elif language == "prolog":
                    self.check_prolog(folder, text)

    def test_every_example_does_what_its_page_says(self):
        pages = [*support.ROOT.glob("README.md"), *sorted(support.ROOT.glob("docs/*.md"))]
        self.assertIn(support.ROOT / "docs/language.md", pages)
        for page in pages:
            self.check_page(page)

    def test_the_page_of_the_compiler_lists_each_warning(self):
        names = self.lrnnc("-Wunknown", status=2).stderr.partition("the warnings are ")[2].strip().split(", ")
        page = (support.ROOT / "docs/compiler.md").read_text(encoding="utf-8")
        for name in names:
            self.assertIn(f"| `{name}` |", page)


def anchors(page):
    """The names that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    """Those that lead to no file or heading. A link to a folder shows the folder's README."""
    for link in LINK.findall(CODE.sub("", page.read_text(encoding="utf-8"))):
        if "://" in link:
            continue
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        shown = target / "README.md" if target.is_dir() else target
        if not target.exists() or (anchor and not (shown.exists() and anchor in anchors(shown))):
            yield link


class Links(support.TestCase):
    def test_every_link_leads_to_a_file_and_a_heading(self):
        patterns = ("*.md", "docs/*.md", "examples/*.md", "examples/*/*.md", "tests/*/*.md")
        pages = [page for pattern in patterns for page in support.ROOT.glob(pattern)]
        self.assertIn(support.ROOT / "examples/water/README.md", pages)
        self.assertEqual([f"{page}: {link}" for page in pages for link in broken_links(page)], [])

    def test_a_broken_link_is_found(self):
        page = self.write("page.md", "# The `top`\n[a](#the-top) [b](#bottom) [c](page.md#the-top) [d](absent.md)\n")
        self.assertEqual(list(broken_links(page)), ["#bottom", "absent.md"])


SOURCE_FOLDERS = ("grammar", "compiler", "runtime", "python", "tests")
C_NAME = re.compile(r"(\w+)\(\)|(lrnn_\w+)\(.*\)|([a-z]+_\w+|[A-Z][A-Z_]{3,})")


def stale_names(text):
    """The paths, functions and other names of the code that a page quotes, and that the code does not have.

    A function is written `name()`. On a line that also names files, the function must be defined in one of them.
    """
    files = (path for folder in SOURCE_FOLDERS for path in (support.ROOT / folder).rglob("*"))
    sources = (path.read_text(encoding="utf-8") for path in files if path.suffix in (".c", ".h", ".y", ".py"))
    words = set(re.findall(r"\w+", "\n".join(sources)))
    for line in BLOCK.sub("", text).splitlines():
        quoted = re.findall(r"`([^`]+)`", line)
        paths = [item for item in quoted if item.partition("/")[0] in (*SOURCE_FOLDERS, "docs", "generated")]
        yield from (path for path in paths if not (support.ROOT / path).exists())
        named = (support.ROOT / path for path in paths if path.endswith(".c"))
        nearby = "".join(path.read_text(encoding="utf-8") for path in named if path.exists())
        for name in filter(None, map(C_NAME.fullmatch, quoted)):
            is_placed = not (name[1] and nearby) or re.search(rf"(?m)^\w.*\b{name[1]}\(", nearby)
            if name[name.lastindex] not in words or not is_placed:
                yield name[0]


class Internals(support.TestCase):
    def test_the_paths_and_names_on_the_page_exist(self):
        self.assertEqual(list(stale_names((support.ROOT / "docs/internals.md").read_text(encoding="utf-8"))), [])

    def test_a_stale_name_is_found(self):
        gone = "lrnn_" + "forwards"  # in two parts, since this file is searched too
        text = f"`runtime/absent.c`, `{gone}()`\n`lrnn_forward()` in `runtime/train/fit.c`\n`lrnn_forward()`"
        self.assertEqual(list(stale_names(text)), ["runtime/absent.c", f"{gone}()", "lrnn_forward()"])
