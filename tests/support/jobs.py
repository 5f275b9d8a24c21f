"""Background jobs for the tests of front ends: a server, and commands that wait for a signal from the test."""

import httpx

from tests.support.projects import shell

HOST = "packages.example.invalid"
FETCH = f"curl -s http://{HOST}/a"
PORT = 18_431


def server(port=PORT):
    return shell(f"python3 -u -m http.server {port} --bind 127.0.0.1", background=True)


def job(command):
    """The call does not wait long for the job's first output."""
    return shell(command, background=True, timeout=1)


def after(name):
    """A command that waits for `signal`. Only a job sees that file, since only a job runs on the project itself."""
    return f"until [ -e {name} ]; do sleep 0.05; done"


def signal(rig, name):
    rig.write(name, "")


def fetch(url):
    return httpx.get(url, trust_env=False).text
