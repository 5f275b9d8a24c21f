"""Keeps a network namespace alive, and makes sockets in it for LCA. It ends when LCA closes its standard input.

It runs as a script, so it imports nothing of LCA's. A request is one byte, the address family. The reply is one byte,
an error number or 0, with the socket attached.
"""

import os
import socket


def _main() -> None:
    channel = socket.socket(fileno=0)
    namespaces = [os.open(f"/proc/self/ns/{kind}", os.O_RDONLY) for kind in ("user", "net")]
    socket.send_fds(channel, [str(os.getpid()).encode()], namespaces)
    while request := channel.recv(1):
        try:
            with socket.socket(request[0]) as made:
                socket.send_fds(channel, [b"\0"], [made.fileno()])
        except OSError as error:
            channel.send(bytes([error.errno or 1]))


if __name__ == "__main__":
    _main()
