"""An npm registry on loopback that has only the packages in a folder."""

import json
import tarfile
import threading
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Registry:
    def __init__(self, folder):
        self.answers = {}
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), self.handler())
        self.address = f"http://127.0.0.1:{self.server.server_port}"
        for file in folder.glob("*.tgz"):
            with tarfile.open(file) as archive:
                manifest = json.load(archive.extractfile("package/package.json"))
            manifest["dist"] = {"tarball": f"{self.address}/{file.name}"}
            version = manifest["version"]
            listing = {"name": manifest["name"], "dist-tags": {"latest": version}, "versions": {version: manifest}}
            self.answers[f"/{manifest['name']}"] = json.dumps(listing).encode()
            self.answers[f"/{file.name}"] = file.read_bytes()

    def handler(self):
        answers = self.answers

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = answers.get(urllib.parse.unquote(self.path))
                self.send_response(200 if body else 404)
                self.end_headers()
                self.wfile.write(body or b"{}")

            def log_message(self, *_):
                pass

        return Handler

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever).start()
        return self.address

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()
