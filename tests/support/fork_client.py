"""Has the fork server run a script: fork_client.py SOCKET -I SCRIPT ARGUMENT...

It starts for every process of LCA, so it uses the C modules behind `signal` and `socket`, which load much faster.
"""

import _signal
import _socket
import marshal
import os
import struct
import sys

address, option, *argv = sys.argv[1:]
assert option == "-I", option
connection = _socket.socket(_socket.AF_UNIX)
connection.connect(address)
connection.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("3i", 0, 1, 2))])
connection.sendall(marshal.dumps((os.getcwd(), dict(os.environ), argv)))
os.closerange(0, 2)  # The caller must see the end of a stream as soon as the script closes it.

with open(connection.fileno(), "rb", closefd=False) as replies:
    pid = int(replies.readline())
    for forwarded in (_signal.SIGHUP, _signal.SIGINT, _signal.SIGTERM):
        _signal.signal(forwarded, lambda number, _: os.kill(pid, number))
    status = int(replies.readline())

if status < 0:  # A signal ended the script, so the same one ends this process.
    if -status != _signal.SIGKILL:
        _signal.signal(-status, _signal.SIG_DFL)
    os.kill(os.getpid(), -status)
os._exit(status)
