"""Runs LCA, and sends it SIGKILL at a chosen point: tripwire.py LOG PLACE COUNT DELAY SCRIPT ARGUMENT...

A place is a function of LCA's and something that it does to the system. The kill comes DELAY seconds after the COUNTth
time at PLACE, so it also falls inside system calls, SQLite and waits. LOG gets each place passed, and where it fell.
"""

import os
import runpy
import signal
import sys
import threading

EVENTS = ("os.rename", "os.remove", "os.link", "os.mkdir", "os.rmdir", "fcntl.flock", "subprocess.Popen")
log_name, place, count, delay = sys.argv[1:5]
log, left = os.open(log_name, os.O_WRONLY | os.O_APPEND | os.O_CREAT), int(count)


def function(frame):
    while frame:
        _, ours, name = frame.f_code.co_filename.rpartition("/lca_core/")
        if ours and name not in ("disk.py", "config/home.py"):
            return f"{name} {frame.f_code.co_name}"
        frame = frame.f_back
    return ""


def kill(thread):
    where = function(sys._current_frames().get(thread)) or function(
        sys._current_frames()[threading.main_thread().ident]
    )
    waits = not where or where.endswith((" _turn", " serve"))
    os.write(log, f"killed {'waiting' if waits else where}\n".encode())
    os.kill(os.getpid(), signal.SIGKILL)


def hook(event, arguments):
    global left
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if not (writes or event in EVENTS) or "__pycache__" in str(arguments[0]):
        return
    if (here := function(sys._getframe(1))) and not here.startswith("storage/log.py"):
        os.write(log, f"{here} {event}\n".encode())
        if place in f"{here} {event}" and not (left := left - 1):
            if float(delay):
                threading.Timer(float(delay), kill, [threading.get_ident()]).start()
            else:
                kill(threading.get_ident())


sys.argv = sys.argv[5:]
sys.addaudithook(hook)
runpy.run_path(sys.argv[0], run_name="__main__")
