"""Enough of Hugging Face's HTTP API, on loopback, for the real client library."""

import hashlib
import json
import re
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

COMMIT = "c" * 40
_ROUTE = re.compile(r"(/api/models)?/([^/]+/[^/]+)(?:/(tree|resolve)/([^/]+)/?(.*))?")


@contextmanager
def fake_hub(repositories, wrong_hashes=False):
    """`repositories` maps names to folders. Any other name is forbidden."""
    downloads = []

    def digest(path):
        return "0" * 64 if wrong_hashes else hashlib.sha256(path.read_bytes()).hexdigest()

    def entry(path):
        size = path.stat().st_size
        large = {"lfs": {"oid": digest(path), "size": size, "pointerSize": 1}}
        listed = {"type": "file", "oid": "1", "path": path.name, "size": size}
        return listed | (large if path.suffix in (".gguf", ".safetensors") else {})

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            match = _ROUTE.fullmatch(unquote(urlsplit(self.path).path))
            if match is None or match[2] not in repositories:
                return self.reply(403, {})
            _, name, action, revision, file = match.groups()
            folder = repositories[name]
            if action is None:
                return self.reply(200, {"id": name, "sha": COMMIT})
            if action == "tree":
                return self.reply(200, [entry(path) for path in sorted(folder.iterdir())])
            self.send_response(200)
            self.send_header("Content-Length", str((folder / file).stat().st_size))
            self.send_header("ETag", f'"{hashlib.md5(file.encode()).hexdigest()}"')
            self.send_header("X-Repo-Commit", revision)
            self.end_headers()
            if self.command == "GET":
                downloads.append(file)
                with (folder / file).open("rb") as source:
                    shutil.copyfileobj(source, self.wfile)
            return None

        do_HEAD = do_GET

        def reply(self, status, body):
            data = json.dumps(body).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(data)

        def log_message(self, *args):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.url, server.downloads = f"http://127.0.0.1:{server.server_port}", downloads
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
