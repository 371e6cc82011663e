"""A TCP relay on loopback that makes a link long, uneven and narrow."""

import random
import socket
import threading
import time
from contextlib import suppress
from queue import SimpleQueue
from urllib.parse import urlsplit


class Relay:
    """Each way has the delay, up to the jitter on top, and one bandwidth for all sockets. Its buffer never fills."""

    def __init__(self, url, delay_s=0.0, jitter_s=0.0, mbit_s=1e6):
        self._to, self._listener = urlsplit(url), socket.create_server(("127.0.0.1", 0))
        self.url = self._to._replace(netloc=f"127.0.0.1:{self._listener.getsockname()[1]}").geturl()
        self._delay_s, self._jitter_s, self._byte_s, self._free_s = delay_s, jitter_s, 8e-6 / mbit_s, [0.0, 0.0]
        self._random = random.Random(0)
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                ends = self._listener.accept()[0], socket.create_connection((self._to.hostname, self._to.port))
                for way in (0, 1):
                    ends[way].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(
                        target=self._read, args=(ends[way], way, waiting := SimpleQueue()), daemon=True
                    ).start()
                    threading.Thread(target=self._write, args=(ends[1 - way], waiting), daemon=True).start()

    def _read(self, end, way, waiting):
        with suppress(OSError):
            while data := end.recv(16384):
                self._free_s[way] = sent_s = max(self._free_s[way], time.monotonic()) + len(data) * self._byte_s
                waiting.put((sent_s + self._delay_s + self._random.uniform(0.0, self._jitter_s), data))
        waiting.put(None)

    def _write(self, end, waiting):
        with end, suppress(OSError):
            for due_s, data in iter(waiting.get, None):
                time.sleep(max(due_s - time.monotonic(), 0.0))
                end.sendall(data)
            end.shutdown(socket.SHUT_RDWR)
