"""Stands in for the arm: python pretend.py [PORT]"""

import json
import socketserver
import sys

state = {"degrees": [0.0, 17.0, 0.0, 80.0, 0.0, 0.0, 0.0], "error": "", "enabled": False}


class Arm(socketserver.StreamRequestHandler):
    def handle(self):
        for request in map(json.loads, self.rfile):
            if request["command"] == "enable":
                state["enabled"] = True
            elif request["command"] == "move" and state["enabled"]:
                state["degrees"] = request["degrees"]
            self.wfile.write(json.dumps(state).encode() + b"\n")


socketserver.TCPServer.allow_reuse_address = True
with socketserver.TCPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 7000), Arm) as server:
    print(f"Serving an arm at acme://127.0.0.1:{server.server_address[1]}", flush=True)
    server.serve_forever()
