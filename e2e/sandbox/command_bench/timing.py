"""Runs a row as a user would, and measures it."""

import json
import os
import re
import resource
import time
from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus

import requests

from sandbox.command_bench.rows import Command, Route, Row
from sandbox.command_bench.scenarios import Values
from sandbox.paths import CAPRA, CLUSTER_API_BIN
from sandbox.session import Sandbox
from sandbox.web_server import WebServer, start_web_server

CUT_OFF_SECONDS = 80
# A quick row is repeated until it has reached either limit, and its median run is reported.
MOST_RUNS, REPEAT_SECONDS = 21, 0.5
# It tells the rows' requests to AWS from those of the manager and of the set-up.
ACCESS_KEY = "SANDBOXBENCH"


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float | None
    aws_requests: int
    failure: str | None

    @property
    def is_cut_off(self) -> bool:
        return self.seconds >= CUT_OFF_SECONDS


class Timer:
    def __init__(self, sandbox: Sandbox, region: str) -> None:
        self._sandbox, self._region = sandbox, region
        self._keys = sandbox.account.environment(ACCESS_KEY)
        self._log = sandbox.account.tail()

    def measure(self, row: Row, values: Values) -> Measurement:
        if isinstance(row, Route):
            # This starts the server and opens its connections, so that the first run pays for neither.
            self._request(Route("/api/capra/v1/session"), values)
        most = MOST_RUNS if row.is_repeatable else 1
        runs: list[Measurement] = []
        while len(runs) < most and sum(run.seconds for run in runs) < REPEAT_SECONDS:
            runs.append(self._once_ready(row, values))
            if runs[-1].failure:
                return runs[-1]
        return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]

    def _once_ready(self, row: Row, values: Values) -> Measurement:
        """A route answers 409 until the manager has brought the cluster to the state that it needs."""
        deadline = time.monotonic() + CUT_OFF_SECONDS
        while True:
            run = self._once(row, values)
            is_early = (run.failure or "").startswith(f"status {HTTPStatus.CONFLICT}")
            if not is_early or time.monotonic() > deadline:
                return run
            time.sleep(1)

    def _once(self, row: Row, values: Values) -> Measurement:
        earlier, cpu, began = len(self._log.read()), _children_cpu(), time.monotonic()
        failure = self._run(row, values) if isinstance(row, Command) else self._request(row, values)
        seconds = time.monotonic() - began
        return Measurement(
            seconds,
            _children_cpu() - cpu if isinstance(row, Command) else None,
            sum(call.access_key == ACCESS_KEY for call in self._log.read()[earlier:]),
            failure if seconds < CUT_OFF_SECONDS else None,
        )

    def _run(self, command: Command, values: Values) -> str | None:
        sandbox = self._sandbox
        environment = {
            **self._keys,
            **sandbox.account.proxy.environment,
            "AWS_REGION": values["region"],
            "KUBECONFIG": str(sandbox.kube.admin_kubeconfig),
            "PATH": f"{CLUSTER_API_BIN}:{os.defpath}",
            "CLUSTERCTL_DISABLE_VERSIONCHECK": "true",
        }
        cut_off = ["timeout", "--foreground", "--signal=KILL", str(CUT_OFF_SECONDS)]
        words = [_fill(word, values) for word in command.words.split()]
        result = sandbox.processes.run([*cut_off, CAPRA, *words], environment, check=False)
        return (
            f"exit {result.returncode}: {result.stdout[-1000:]}{result.stderr[-1000:]}"
            if result.returncode
            else None
        )

    def _request(self, route: Route, values: Values) -> str | None:
        """A watch is read up to its first line, and any other reply to its end."""
        server, session = self._server
        url = server.origin + _fill(route.path, values)
        sent = json.loads(_fill(json.dumps(route.body), values))
        try:
            with session.request(route.method, url, json=sent, stream=True, timeout=CUT_OFF_SECONDS) as reply:
                body = next(reply.iter_lines(chunk_size=1 << 20)) if "/watch/" in url else reply.content
                if reply.ok and route.gives and route.gives not in values:
                    values[route.gives] = reply.json()[0]["id"]
                return None if reply.ok else f"status {reply.status_code}: {body[:1000]!r}"
        except requests.RequestException as error:
            return str(error)

    @cached_property
    def _server(self) -> tuple[WebServer, requests.Session]:
        server = start_web_server(self._sandbox, self._region, variables=self._keys)
        session = requests.Session()
        session.trust_env = False
        session.headers["Authorization"] = f"Bearer {server.token}"
        return server, session


def _fill(text: str, values: Values) -> str:
    def value(found: re.Match[str]) -> str:
        if found[1] not in values:
            raise SystemExit(f"{found[0]} comes from an earlier row. Run that row too.")
        return values[found[1]]

    return re.sub(r"\{(\w+)\}", value, text)


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
