"""Installs each package in an empty home folder, and sees that Claude Code gets a trimmed result.

`.ci/packages` runs this with no network. The client and the server are real, and the model is
scripted: it reads one long log.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Command = list[str | Path]

TOOL = "mcp__files__read_text_file"
FAILURE = "ERROR payment 8731 was declined"


def reply(model: str, block: Json, delta: Json) -> list[Json]:
    """The events of a streamed message that has one block."""
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "1", "role": "assistant", "model": model, "content": [], "usage": usage}
    reason = "tool_use" if block["type"] == "tool_use" else "end_turn"
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]


@contextmanager
def scripted_model(log: Path, results: list[str]) -> Iterator[str]:
    """Serves a model that reads `log`, and adds what it is then shown to `results`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if "count_tokens" in self.path:
                self.send("application/json", json.dumps({"input_tokens": 1}))
                return
            contents = [m["content"] for m in request["messages"] if isinstance(m["content"], list)]
            blocks = [block for content in contents for block in content]
            results.extend(json.dumps(b["content"]) for b in blocks if b["type"] == "tool_result")
            block: Json = {"type": "text", "text": ""}
            delta = {"type": "text_delta", "text": "Done."}
            if request.get("tools") and not results:
                block = {"type": "tool_use", "id": "1", "name": TOOL, "input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps({"path": str(log)})}
            events = reply(request["model"], block, delta)
            stream = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
            self.send("text/event-stream", stream)

        def send(self, kind: str, body: str) -> None:
            self.send_response(200)
            self.send_header("content-type", kind)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class User:
    """Someone who has Node, Python, Claude Code and one server, and has no Rust."""

    def __init__(self, home: Path, tools: Path) -> None:
        self.home, self.programs = home, tools / "node_modules/.bin"
        folders = os.get_exec_path()
        path = os.pathsep.join(f for f in folders if not shutil.which("cargo", path=f))
        self.environment = {"HOME": str(home), "PATH": path}
        self.log = home / "work/shop.log"
        self.log.parent.mkdir()
        lines = [
            f"2026-03-01T10:{n // 60:02}:{n % 60:02}Z INFO served order {n}" for n in range(900)
        ]
        lines[450] = f"2026-03-01T10:07:30Z {FAILURE}"
        self.log.write_text("\n".join(lines), encoding="utf-8")
        server = {"command": str(self.programs / "mcp-server-filesystem"), "args": [str(home)]}
        config = json.dumps({"mcpServers": {"files": server}})
        (home / ".claude.json").write_text(config, encoding="utf-8")

    def run(self, command: Command, **variables: str) -> None:
        done = subprocess.run(
            command,
            cwd=self.log.parent,
            env=self.environment | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=300,
            check=False,
        )
        if done.returncode != 0:
            sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")

    def read_log(self) -> str:
        """What Claude Code shows its model of the log."""
        results: list[str] = []
        with scripted_model(self.log, results) as address:
            self.run(
                [self.programs / "claude", "--print", "Read the log.", "--allowedTools", TOOL],
                ANTHROPIC_API_KEY="dummy",
                ANTHROPIC_BASE_URL=address,
                CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
            )
        if not results or FAILURE not in results[0]:
            sys.exit(f"the model was not shown the log's one error: {str(results)[:500]}")
        return results[0]


def routes(dist: Path, tools: Path) -> dict[str, Callable[[User], Command]]:
    """The ways in. Each installs what it needs, and gives the command that starts mcp-whittle."""
    wheels, tarballs = list(dist.glob("*.whl")), list(dist.glob("*.tgz"))
    if (len(wheels), len(tarballs)) != (1, 2):
        sys.exit(f"{dist} must hold one wheel and two npm tarballs: empty it, and run `just dist`")

    def pip(user: User) -> Command:
        user.run([sys.executable, "-m", "venv", user.home / "venv"])
        user.run([user.home / "venv/bin/pip", "install", "--no-index", *wheels])
        return [user.home / "venv/bin/mcp-whittle"]

    def uvx(_: User) -> Command:
        return [tools / "bin/uvx", "--offline", "--from", *wheels, "mcp-whittle"]

    def npm(user: User) -> Command:
        user.run(["npm", "install", "--offline", "--global", "--prefix", user.home, *tarballs])
        return [user.home / "bin/mcp-whittle"]

    def npx(_: User) -> Command:
        return ["npx", "--offline", "--yes", *(f"--package={t}" for t in tarballs), "mcp-whittle"]

    return {route.__name__: route for route in (pip, uvx, npm, npx)}


def main() -> None:
    dist, tools = map(Path, sys.argv[1:])
    ways_in = routes(dist, tools)
    with tempfile.TemporaryDirectory() as home:
        whole = User(Path(home), tools).read_log()
    print(f"Claude Code by itself shows {len(whole):,} characters", flush=True)
    for name, route in ways_in.items():
        with tempfile.TemporaryDirectory() as home:
            user = User(Path(home), tools)
            user.run([*route(user), "install", "claude-code", "--yes"])
            # What `install` wrote must outlast the caches from which npx and uvx ran it.
            for cache in (".npm", ".cache/uv"):
                shutil.rmtree(user.home / cache, ignore_errors=True)
            shown = user.read_log()
        if "read_more id=" not in shown or len(shown) > len(whole) / 2:
            sys.exit(f"{name}: the result was not trimmed: {shown[:500]}")
        print(f"installed with {name}, it shows {len(shown):,}", flush=True)


if __name__ == "__main__":
    main()
