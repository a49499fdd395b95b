"""Shared libraries of several models in one process."""

import sys

import support

# Even when each library's symbols are visible to the next.
COUNT_WEIGHTS = """
import ctypes, sys
for library in [ctypes.CDLL(path, ctypes.RTLD_GLOBAL) for path in sys.argv[1:]]:
    library.lrnn_instance_new.restype = ctypes.c_void_p
    print(library.lrnn_weight_count(ctypes.c_void_p(library.lrnn_instance_new())))
"""


class Library(support.TestCase):
    def test_two_models_stay_apart(self):
        if "-fsanitize" in self.lrnnc("--libs").stdout:
            self.skipTest("an interpreter cannot load a library that was built with the sanitizers")
        for name, template in [("one", "{1} q :- a."), ("two", "{1} q :- {1} a.")]:
            self.write(f"{name}.lrnn", template)
            self.lrnnc(f"{name}.lrnn", "--preset", "linear", "-o", f"{name}.so", env={"CFLAGS": "-O0"})
        counts = support.run(sys.executable, "-c", COUNT_WEIGHTS, "./one.so", "./two.so", cwd=self.folder).stdout
        self.assertEqual(counts.split(), ["1", "2"])
