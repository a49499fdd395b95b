"""The examples that embed a predictor: in a C program, and in a page that headless Chromium opens."""

import functools
import http.server
import json
import os
import queue
import re
import shutil
import signal
import subprocess
import threading

import support

WASI_LIBC = "/usr/lib/wasm32-wasi/libc.a"
INPUTS = ["c(a), h(x), bond(a,x), bond(x,a).", "c(a), br(x), bond(a,x), bond(x,a).", "c(a) br(x)."]

# Types into the page as a user would, and posts what it showed at first and after each input.
VISITOR = """<iframe src="index.html"></iframe><script type="module">
const frame = document.querySelector("iframe"), field = (id) => frame.contentDocument.getElementById(id), shown = [];
for (const facts of [null, ...INPUTS]) {
  if (facts) {
    field("answers").textContent = "";
    field("facts").value = facts;
    field("facts").dispatchEvent(new Event("input"));
  }
  while (!field("answers")?.textContent) await new Promise((resume) => setTimeout(resume, 20));
  shown.push(field("answers").textContent);
}
fetch("/", {method: "POST", body: JSON.stringify(shown)});
</script>""".replace("INPUTS", json.dumps(INPUTS))

CHROMIUM = [
    *("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run"),
    *("--no-proxy-server", "--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-port=0",  # keeps it open
]


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_POST(self):
        self.server.posted.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


class Embedding(support.TestCase):
    def follow(self, name):
        for example in ("halogens", name):
            shutil.copytree(support.ROOT / "examples" / example, self.folder / example, dirs_exist_ok=True)
        commands = re.search(r"```sh\n(.*?)```", (self.folder / name / "README.md").read_text(), re.DOTALL)[1]
        env = {"PATH": f"{support.LRNNC.parent}:{os.environ['PATH']}"}
        return support.run("sh", "-ec", commands, cwd=self.folder / name, env=env).stdout

    def visit(self, folder):
        (folder / "visitor.html").write_text(VISITOR)
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder))
        server.posted = queue.Queue()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        address = f"http://127.0.0.1:{server.server_port}/visitor.html"
        command = [*CHROMIUM, f"--user-data-dir={self.folder}/profile", address]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True) as browser:
            try:
                return server.posted.get(timeout=support.TIME_LIMIT_S)
            finally:
                os.killpg(browser.pid, signal.SIGKILL)

    def test_the_c_program(self):
        verdicts = re.findall(r"(?m)^(.*): (\w+) \(\d\.\d\d\)$", self.follow("embedding"))
        expected = {"chloromethane": "active", "methyl hypochlorite": "inactive", "part of bromomethane": "active"}
        self.assertEqual(dict(verdicts), expected)

    def test_the_web_page(self):
        self.require("clang", "wasm-ld", WASI_LIBC, "chromium")
        self.follow("web")
        first, inactive, active, refusal = self.visit(self.folder / "web")
        trainer = support.Trainer(self.folder / "web/out/halogens")
        self.write("web/out/typed.txt", "".join(f"active :- {facts}\n" for facts in INPUTS[:2]))
        expected = trainer.values("typed.txt", "--weights", "halogens.safetensors")
        self.assert_close([[float(text.removeprefix("active"))] for text in (inactive, active)], expected, 1e-4)
        self.assertGreater(float(first.removeprefix("active")), 0.5)
        self.assertIn("<facts>:1:6: error:", refusal)
