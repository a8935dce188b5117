"""What stands between dunnage and S3 on loopback: a relay that counts and delays, and a listing without end."""

import os
import socket
import socketserver
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


def serve(server: socketserver.TCPServer) -> str:
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_address[1]}"


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, delay: float = 0) -> None:
        super().__init__(("127.0.0.1", 0), Relayed)
        self.delay = delay
        self.paths: list[str] = []
        self.downloads: list[int] = []
        self.url = serve(self)


class Relayed(socketserver.BaseRequestHandler):
    server: Relay

    def handle(self) -> None:
        with socket.create_connection(("127.0.0.1", int(os.environ["DUNNAGE_TEST_S3_PORT"]))) as s3:
            for end in (s3, self.request):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self.answer, args=[s3], daemon=True).start()
            try:
                while data := self.request.recv(1 << 16):
                    if data.startswith(b"GET "):
                        self.server.paths.append(data.split()[1].decode().partition("?")[0])
                        time.sleep(self.server.delay)
                    s3.sendall(data)
            except ConnectionError:
                pass

    def answer(self, s3: socket.socket) -> None:
        try:
            while data := s3.recv(1 << 18):
                self.server.downloads.append(len(data))
                self.request.sendall(data)
        except OSError:
            pass


class Listing(BaseHTTPRequestHandler):
    """Answers ListObjectsV2 for a million objects that do not exist. A real server would take hours to fill."""

    OBJECTS = 1_000_000
    ENTRY = (
        "<Contents><Key>part-%07d.parquet</Key><LastModified>2024-02-29T06:00:00Z</LastModified>"
        "<ETag>0123456789abcdef0123456789abcdef</ETag><Size>1048576</Size></Contents>"
    )
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        first = int(parse_qs(urlsplit(self.path).query).get("continuation-token", ["0"])[0])
        after = first + 1_000
        more = f"<IsTruncated>true</IsTruncated><NextContinuationToken>{after}</NextContinuationToken>"
        entries = "".join(self.ENTRY % nth for nth in range(first, after))
        body = f"<ListBucketResult>{more if after < self.OBJECTS else ''}{entries}</ListBucketResult>".encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


if __name__ == "__main__":
    print(serve(ThreadingHTTPServer(("127.0.0.1", 0), Listing)), flush=True)
    input()
