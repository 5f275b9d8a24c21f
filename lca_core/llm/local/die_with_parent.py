"""Usage: die_with_parent.py COMMAND...

Runs COMMAND, and kills it with all its descendants when standard input closes. The system closes that
pipe however the caller dies, which a signal handler could not match. Must lead its own process group.
"""

import os
import signal
import subprocess
import sys
import threading


def _kill_when_input_closes(pid: int) -> None:
    os.read(sys.stdin.fileno(), 1)
    if sys.platform == "win32":
        subprocess.call(["taskkill", "/T", "/F", "/PID", str(pid)])
    else:
        os.killpg(os.getpid(), signal.SIGKILL)


def main() -> int:
    try:
        process = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
    except OSError as error:
        sys.stderr.write(f"{error}\n")
        return 1
    if sys.platform != "win32":
        signal.signal(signal.SIGTERM, lambda *_: os.killpg(os.getpid(), signal.SIGKILL))
    threading.Thread(target=_kill_when_input_closes, args=[process.pid], daemon=True).start()
    status = process.wait()
    return 128 - status if status < 0 else status  # A signal is reported as shells do.


if __name__ == "__main__":
    sys.exit(main())
