"""Real processes for tests: the product's commands, and the servers that it can use."""

import glob
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def need(program, *patterns):
    found = shutil.which(program) or max(
        (p for pattern in patterns for p in glob.glob(pattern)), default=None
    )
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return found


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Install:
    """A ledger of its own, used through its commands."""

    def __init__(self, home, program=(sys.executable, str(ROOT / "manage.py")), cwd=None):
        self.program, self.cwd, self.started = [*program], cwd, []
        self.env = os.environ | {"LEDGER_HOME": str(home), "DATABASE_URL": ""}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=20)
            process.kill()

    def run(self, *arguments):
        command = [*self.program, *map(str, arguments)]
        return subprocess.run(
            command, env=self.env, cwd=self.cwd, capture_output=True, text=True, timeout=480
        )

    def json(self, *arguments):
        done = self.run(*arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def start(self, *arguments):
        """Starts a lasting command, and gives the process and the document that it prints."""
        command = [*self.program, *map(str, arguments), "--json"]
        process = subprocess.Popen(
            command, env=self.env, cwd=self.cwd, stdout=subprocess.PIPE, text=True
        )
        self.started.append(process)
        lines = [process.stdout.readline()]
        while lines[-1] not in ("}\n", ""):
            lines.append(process.stdout.readline())
        return process, json.loads("".join(lines))

    def call(self, code):
        """Runs code that uses the service functions, as the first operator."""
        setup = (
            "import django; django.setup(); from ledger.bootstrap import make_ready; make_ready()\n"
            "from ledger import accounts, builds, drafts; from tests import cast\n"
            "me = accounts.first_operator()\n"
        )
        env = self.env | {"DJANGO_SETTINGS_MODULE": "ledger.settings"}
        return subprocess.check_output(
            [sys.executable, "-c", setup + code], env=env, cwd=ROOT, text=True
        )

    def ask_for_build(self, folder):
        self.call(
            f"cast.stock(me, {str(folder)!r}); builds.request(me, drafts.create(me, cast.typed()))"
        )

    def finished_build(self):
        def look():
            build = self.json("show", "lab-0001")["builds"][0]
            return build if build["status"] in ("done", "failed") else time.sleep(1)

        return wait_for(look)


@contextmanager
def server(command, ready, **options):
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    ) as process:
        try:
            wait_for(ready, 30)
            yield
        finally:
            process.send_signal(signal.SIGINT)


@contextmanager
def redis(port):
    command = [need("redis-server"), "--port", str(port), "--bind", "127.0.0.1", "--save", ""]
    with server(command, lambda: listening(port)):
        yield f"redis://127.0.0.1:{port}/0"


@contextmanager
def postgres():
    programs = Path(need("initdb", "/usr/lib/postgresql/*/bin/initdb")).resolve().parent
    port = str(free_port())
    with tempfile.TemporaryDirectory() as folder:
        # PostgreSQL refuses to run as root.
        user = {"user": "nobody"} if os.geteuid() == 0 else {}
        if user:
            shutil.chown(folder, "nobody")
        make = [
            programs / "initdb",
            "-U",
            "ledger",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-sync",
            folder,
        ]
        subprocess.run(make, check=True, capture_output=True, cwd=folder, **user)
        command = [
            programs / "postgres",
            "-D",
            folder,
            "-p",
            port,
            "-k",
            folder,
            "-h",
            "127.0.0.1",
            "-F",
        ]
        probe = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", port]
        with server(command, lambda: subprocess.call(probe) == 0, cwd=folder, **user):
            yield f"postgres://ledger@127.0.0.1:{port}/postgres"
