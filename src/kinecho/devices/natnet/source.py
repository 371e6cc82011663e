"""Motive as a `Source`.

The `natnet` package parses the packets. Its own client is not used, since it takes packets from any sender, prints, and
sends a keep-alive for each one that it reads.
"""

import socket
import time

from kinecho.base.errors import InputError
from kinecho.devices.address import host_and_port, options_of
from kinecho.devices.datagrams import DatagramReceiver
from kinecho.devices.natnet import codec
from kinecho.human.samples import Sample

_ASK_S, _KEEP_ALIVE_S = 0.2, 1.0


class NatNetSource(DatagramReceiver):
    def __init__(self, address: str, *, body: bool = False) -> None:
        """With `body`, it gives a skeleton whole, in place of its hands and head."""
        super().__init__(address)
        self._body = body
        self._server, self._options = host_and_port(address, codec.COMMAND_PORT), options_of(address, codec.Options)
        self._open()

    def _serve(self) -> None:
        self._decoder, self._sent_s = codec.Decoder(self._options, self.address, self._body), -_KEEP_ALIVE_S
        self._peer = socket.gethostbyname(self._server[0]), self._server[1]
        self._silence = "Motive does not answer", "Enable NatNet in its streaming settings, and check its address."
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as self._link:
            if local := self._options.multicast:
                self._link.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                self._link.bind(("", codec.DATA_PORT))
                membership = socket.inet_aton(codec.GROUP) + socket.inet_aton(local)
                self._link.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, membership)
            else:  # Listen only on the interface that leads to Motive.
                with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as route:
                    route.connect(self._peer)
                    self._link.bind((route.getsockname()[0], 0))
            self._read(self._link)

    def _between_packets(self) -> None:
        decoder = self._decoder
        kind = codec.KEEP_ALIVE if decoder.scene else codec.ASK_DESCRIPTIONS if decoder.server else codec.CONNECT
        if time.monotonic() - self._sent_s >= (_KEEP_ALIVE_S if decoder.scene else _ASK_S):
            self._sent_s = time.monotonic()
            self._link.sendto(codec.packet(kind, b"Ping\0" if kind == codec.CONNECT else b"\0"), self._peer)

    def _decode(self, packet: bytes, sender: str, arrived_ns: int) -> list[Sample]:
        if sender != self._peer[0]:
            self._drop("from another sender")
            return []
        samples = self._decoder.feed(packet, arrived_ns)
        if (scene := self._decoder.scene) is not None:
            self.traits = getattr(self, "traits", scene.traits)
            if scene.traits != self.traits:
                raise InputError(self.address, "Motive now streams other parts", "Put them back, or start again.")
            self.emulated = self._decoder.server.application_name == codec.EMULATOR
            self._silence = "Motive sends no frames", "Set it to Live and Unicast, or add ?multicast=THIS_COMPUTER."
        return samples
