"""A name server on loopback that answers as a cluster's does for a headless Service."""

import socket
import socketserver
import struct
import threading

from tools.process import HOST

_TYPE_A = b"\0\1"


class NameServer(socketserver.UDPServer):
    """`addresses` holds a list by name, and may be changed at any time."""

    def __init__(self):
        super().__init__((HOST, 0), _Answer)
        self.addresses = {}
        self.address = f"{HOST}:{self.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Answer(socketserver.BaseRequestHandler):
    """RFC 1035, section 4. Only the name's first label counts, as if a search domain had matched."""

    def handle(self):
        query, connection = self.request
        question = query[12 : query.index(0, 12) + 5]
        name = question[1 : 1 + question[0]].decode().lower()
        found = list(self.server.addresses.get(name, ())) if question[-4:-2] == _TYPE_A else []
        records = (struct.pack("!HHHIH", 0xC00C, 1, 1, 1, 4) + socket.inet_aton(address) for address in found)
        header = query[:2] + struct.pack("!5H", 0x8580, 1, len(found), 0, 0)
        connection.sendto(header + question + b"".join(records), self.client_address)
