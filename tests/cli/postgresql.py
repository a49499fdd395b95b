"""A PostgreSQL server of the tests' own, on a free port of the loopback address."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

PASSWORD = "s3cr@t/word"
ENCODED_PASSWORD = "s3cr%40t%2Fword"


def program(name):
    """Debian keeps the server's programs off the PATH."""
    return str(max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=name))


class Server:
    def __init__(self, add_cleanup):
        self.folder = Path(tempfile.mkdtemp(prefix="lrnn-postgresql-"))
        add_cleanup(shutil.rmtree, self.folder)
        self.owner = pwd.getpwnam("nobody").pw_uid if os.getuid() == 0 else None  # the server refuses root
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        (self.folder / "password").write_text(PASSWORD)
        for path in (self.folder, self.folder / "password") if self.owner else ():
            os.chown(path, self.owner, -1)
        self.control("initdb", "--no-sync", "-U", "ann", "--pwfile=password", "-A", "md5", "-E", "UTF8", "--no-locale")
        settings = f"-h 127.0.0.1 -p {self.port} -k '' -F -c shared_buffers=8MB -c autovacuum=off"
        self.control("pg_ctl", "start", "-w", "-l", "log", "-o", settings)
        add_cleanup(self.control, "pg_ctl", "stop", "-m", "immediate")
        self.count = 0

    def control(self, name, *arguments):
        command = [program(name), "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self.owner, check=True, stdout=subprocess.DEVNULL)

    def url(self, database, login=f"ann:{ENCODED_PASSWORD}"):
        return f"postgresql://{login}@127.0.0.1:{self.port}/{database}"

    def execute(self, database, script):
        command = [program("psql"), "-qX", "-v", "ON_ERROR_STOP=1", self.url(database)]
        environment = {**os.environ, "PGCLIENTENCODING": "UTF8"}
        subprocess.run(command, input=script.encode(), env=environment, check=True, stdout=subprocess.DEVNULL)

    def database(self, script):
        """The URL of a new database, after the script has run in it."""
        self.count += 1
        name = f"db{self.count}"
        self.execute("postgres", f"CREATE DATABASE {name};\n\\connect {name}\n{script}")
        return self.url(name)
