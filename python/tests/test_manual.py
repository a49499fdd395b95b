"""The reference is current, and the notebooks and the pages' examples run."""

import os
import re
import sys
import warnings
from unittest import mock

import support
from common import TestCase, needs


class Pages(TestCase):
    @needs("torch")
    def test_the_reference_is_current(self):
        import reference

        page = (support.ROOT / "docs/reference.md").read_text(encoding="utf-8")
        self.assertEqual(page, reference.page(), "`make reference ADAPTERS=1` writes it again")

    def test_the_examples_of_objects_run(self):
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.folder)
        for name in "objects", "neuralogic":
            page = (support.ROOT / f"docs/{name}.md").read_text(encoding="utf-8")
            blocks = [block for block in re.findall(r"(?ms)^```python\n(.*?)^```", page) if "assert" in block]
            self.assertTrue(blocks)
            exec("\n".join(blocks), {})


@needs("nbclient", "ipykernel")
class Notebooks(TestCase):
    """Each runs in Jupyter's own kernel. It must show something, and warn of nothing."""

    def outputs(self, name):
        import nbclient
        import nbformat

        warnings.simplefilter("ignore", DeprecationWarning)
        notebook = nbformat.read(support.ROOT / f"notebooks/{name}.ipynb", 4)
        nbformat.validate(notebook)
        client = nbclient.NotebookClient(notebook, resources={"metadata": {"path": self.folder}}, timeout=120)
        client.km = client.create_kernel_manager()
        client.km.transport, client.km.ip = "ipc", str(self.folder / name)
        client.km.kernel_spec.argv[0] = sys.executable
        with mock.patch.dict(os.environ, CFLAGS="-O0" if name == "neuralogic" else "-O1"):  # the others train for long
            outputs = [output for cell in client.execute(cleanup_kc=True).cells for output in cell.get("outputs", [])]
        self.assertEqual([output.text for output in outputs if output.get("name") == "stderr"], [])
        return "\n".join(str(shown) for output in outputs for shown in output.get("data", {}).values())

    def test_every_notebook_has_its_test(self):
        names = {path.stem for path in (support.ROOT / "notebooks").glob("*.ipynb")}
        self.assertEqual({name for name in names if not hasattr(self, f"test_{name}")}, set())

    def test_neuralogic(self):
        shown = self.outputs("neuralogic")
        for part in "<pre", "<th>example</th>", "<iframe":
            self.assertIn(part, shown)

    def test_molecules(self):
        self.assertIn("<svg", self.outputs("molecules"))

    def test_databases(self):
        shown = self.outputs("databases")
        for part in "cut-off: placed", "<th>Effect":
            self.assertIn(part, shown)
