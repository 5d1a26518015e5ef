"""As much of Weights & Biases as its own client and kiln need, on the loopback interface.

Where the real service may be lenient, this one notes a complaint.
"""

import base64
import gzip
import hashlib
import json
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import quote, unquote

KEY = "5ec2e7" * 6 + "abcd"
ENTITY = "lab"
FILES_PER_PAGE = 5
Json = dict[str, Any]


@dataclass
class Request:
    kind: str  # a GraphQL field, file_stream, upload or download
    path: str
    body: Any
    headers: dict[str, str]
    query: str = ""


@dataclass
class Run:
    entity: str
    project: str
    name: str
    fields: Json = field(default_factory=dict)
    streams: dict[str, list[str]] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    dates: dict[str, str] = field(default_factory=dict)
    uploaded: set[str] = field(default_factory=set)
    exit_codes: list[int] = field(default_factory=list)
    is_preempting: bool = False

    def lines(self, stream: str) -> list[Json]:
        return [json.loads(line) for line in self.streams.get(f"wandb-{stream}", [])]

    @property
    def history(self) -> list[Json]:
        return self.lines("history.jsonl")

    @property
    def summary(self) -> Json:
        return self.lines("summary.json")[-1]

    @property
    def config(self) -> Json:
        return {key: entry["value"] for key, entry in json.loads(self.fields["config"]).items()}

    def status(self) -> Json:
        status = {"id": f"id:{self.name}", "name": self.name, "logLineCount": 0, **self.fields}
        for stream in ("history", "events"):
            lines = self.streams.get(f"wandb-{stream}.jsonl", [])
            status |= {f"{stream}LineCount": len(lines), f"{stream}Tail": json.dumps(lines[-1:])}
        return status | {"summaryMetrics": self.streams.get("wandb-summary.json", ["{}"])[-1]}


class Server(ThreadingHTTPServer):
    """`fault` sees each request, and may return what goes wrong with it.

    That is a status; a status, headers and a body; "drop" or "hang"; or "drop reply", for a request
    that takes effect all the same.
    """

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runs: dict[tuple[str, str, str], Run] = {}
        self.requests: list[Request] = []
        self.complaints: list[str] = []
        self.fault: Callable[[Request], Any] = lambda request: None
        self.changed = threading.Condition()
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Clients are killed in the middle of their requests."""

    def wait_until(self, condition: Callable[[], Any]) -> None:
        with self.changed:
            assert self.changed.wait_for(condition, timeout=60)

    def find(self, variables: Json) -> Run | None:
        name = variables.get("name") or variables.get("run") or variables["id"].removeprefix("id:")
        return self.runs.get((variables.get("entity") or ENTITY, variables["project"], name))

    def blob_url(self, run: Run, name: str) -> str:
        return f"{self.url}/blob/{quote(f'{run.entity}/{run.project}/{run.name}/{name}')}?signed"

    def upsertBucket(self, variables: Json) -> Json:
        place = (variables.get("entity") or ENTITY, variables["project"], variables["name"])
        run = self.runs.setdefault(place, Run(*place))
        run.fields |= {key: value for key, value in variables.items() if value is not None}
        project = {"name": run.project, "entity": {"name": run.entity}}
        return {"upsertBucket": {"bucket": run.status() | {"project": project}}}

    def historyTail(self, variables: Json) -> Json:
        run = self.find(variables)
        return {"model": run and {"bucket": run.status()}}

    def createRunFiles(self, variables: Json) -> Json:
        run = self.find(variables)
        assert run
        for name in variables["files"]:
            run.files.setdefault(name, b"")
        files = [{"name": n, "uploadUrl": self.blob_url(run, n)} for n in variables["files"]]
        return {"createRunFiles": {"uploadHeaders": ["X-Signed:a:b"], "files": files}}

    def directUrl(self, variables: Json) -> Json:
        run = self.find(variables)
        if not run:
            return {"project": None}
        pattern = re.escape(variables.get("pattern") or "%").replace("%", ".*").replace("_", ".")
        names = variables.get("fileNames") or [n for n in run.files if re.fullmatch(pattern, n)]
        start = int(variables.get("fileCursor") or 0)
        end = start + FILES_PER_PAGE
        edges = [{"node": self.node(run, name)} for name in names[start:end]]
        page = {"endCursor": str(end), "hasNextPage": end < len(names)}
        return {"project": {"run": {"files": {"edges": edges, "pageInfo": page}}}}

    def node(self, run: Run, name: str) -> Json:
        content = run.files.get(name, b"")
        return {
            "id": json.dumps([run.entity, run.project, run.name, name]),
            "name": name,
            "directUrl": self.blob_url(run, name),
            "sizeBytes": len(content),
            "updatedAt": run.dates.get(name),
            "md5": base64.b64encode(hashlib.md5(content).digest()).decode(),
        }

    def deleteFiles(self, variables: Json) -> Json:
        for *place, name in map(json.loads, variables["files"]):
            del self.runs[tuple(place)].files[name]
        return {"deleteFiles": {"success": True}}

    def other(self, variables: Json) -> Json:
        """What the real client asks about the server."""
        info = {"cliVersionInfo": {"max_cli_version": "0.99.0"}, "features": []}
        return {"viewer": {"id": "1", "entity": ENTITY, "username": "me"}, "serverInfo": info}

    def file_stream(self, run: Run, message: Json) -> None:
        for name, chunk in message.get("files", {}).items():
            lines, offset = run.streams.setdefault(name, []), chunk["offset"]
            is_next = offset == len(lines) or lines[offset:] == chunk["content"]
            if not is_next and name != "wandb-summary.json":
                self.complaints.append(f"{name} has {len(lines)} lines, not {offset}")
            lines[offset:] = chunk["content"]
        run.uploaded.update(message.get("uploaded", []))
        run.is_preempting |= message.get("preempting", False)
        if message.get("complete"):
            run.exit_codes.append(message["exitcode"])

    def answer(self, request: Request) -> tuple[int, bytes]:
        parts = unquote(request.path.removesuffix("?signed")).split("/", 5)[2:]
        authorization = request.headers.get("authorization")
        if request.kind in ("upload", "download"):
            run, name = self.runs[tuple(parts[:3])], parts[3]
            if authorization:
                self.complaints.append(f"the key went to {request.path}")
            if request.kind == "download":
                return 200, run.files[name]
            if request.headers.get("x-signed") != "a:b":
                return 403, b""
            run.files[name], run.dates[name] = request.body, datetime.now(UTC).isoformat()
            return 200, b""
        if authorization != "Basic " + base64.b64encode(f"api:{KEY}".encode()).decode():
            given = base64.b64decode((authorization or " ").split(" ")[1]).decode()
            return 401, json.dumps({"errors": [{"message": f"{given} is unknown"}]}).encode()
        if request.kind == "file_stream":
            self.file_stream(self.runs[tuple(parts[:3])], request.body)
            return 200, b'{"exitcode": null, "limits": {}}'
        return 200, json.dumps({"data": getattr(self, request.kind)(request.body)}).encode()


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def read(self) -> Request | None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        length = int(headers.get("content-length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            return None
        if self.command != "POST":
            return Request(
                "upload" if self.command == "PUT" else "download", self.path, body, headers
            )
        message = json.loads(gzip.decompress(body) if "content-encoding" in headers else body)
        if self.path != "/graphql":
            return Request("file_stream", self.path, message, headers)
        known = "upsertBucket|historyTail|createRunFiles|directUrl|deleteFiles"
        kind = re.search(rf"\b({known})\b", message["query"])
        variables = message.get("variables") or {}
        return Request(
            kind[1] if kind else "other", self.path, variables, headers, message["query"]
        )

    def serve(self) -> None:
        server, request = self.server, self.read()
        fault, status, headers, body = "drop", 0, {}, b""
        if request:
            with server.changed:
                server.requests.append(request)
                fault = server.fault(request)
                if fault in (None, "drop reply"):
                    status, body = server.answer(request)
                server.changed.notify_all()
        if fault == "hang":
            server.closing.wait()
        if isinstance(fault, str):
            self.close_connection = True
            return
        if fault:
            status, headers, body = fault if isinstance(fault, tuple) else (fault, {}, b"")
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = serve
