"""The host agent's checks, in a root folder of their own and against one server on loopback."""

import hashlib
import importlib.util
import json
import os
import socket
import sys
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from types import SimpleNamespace

import pytest

from sandbox.paths import E2E
from sandbox.processes import LOOPBACK

ROLES = "/latest/meta-data/iam/security-credentials/"
INIT, JOIN = "run/kubeadm/kubeadm.yaml", "run/kubeadm/kubeadm-join-config.yaml"
RESULT, LOG = "run/cloud-init/result.json", "var/log/cloud-init-output.log"


class Handler(BaseHTTPRequestHandler):
    def reply(self):
        self.server.paths.append(self.path)
        body = self.server.bodies.get(self.path)
        self.send_response_only(404 if body is None else 200)
        self.send_header("Date", formatdate(time.time() + self.server.skew, usegmt=True))
        self.end_headers()
        self.wfile.write(body or b"")

    do_GET = do_PUT = reply


@pytest.fixture
def server():
    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as started:
        started.url = f"http://{LOOPBACK}:{started.server_port}"
        started.bodies, started.paths, started.skew = {"/latest/api/token": b"token", ROLES: b"nodes"}, [], 0
        Thread(target=started.serve_forever, args=[0.01]).start()
        yield started
        started.shutdown()


@pytest.fixture
def module(server, tmp_path, monkeypatch):
    """No name is looked up, and no connection goes anywhere but to the server."""
    real = socket.getaddrinfo

    def resolve(host, port, *more):
        if (host, port) == (LOOPBACK, server.server_port):
            return real(host, port, *more)
        if host == "closed.test":
            raise ConnectionRefusedError
        raise socket.gaierror(socket.EAI_AGAIN if host == "silent.test" else socket.EAI_NONAME, host)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", server.url)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    write("bin/aws").chmod(0o700)
    spec = importlib.util.spec_from_file_location("agent", E2E.parent / "plan/src/bootstrap/agent/agent.py")
    loaded = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return loaded


def write(name, text=""):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def end_cloud_init(*errors):
    write(RESULT, json.dumps({"v1": {"errors": errors}}))


def results(agent):
    agent.report()
    return {check: word for check, (word, _) in agent.results.items()}


def test_after_a_good_boot_it_reports_once_and_ends(module, server):
    write("etc/secret-userdata.txt")
    write("proc/meminfo", "MemTotal:        7864320 kB\n")
    console = write("dev/console", "login: ")
    end_cloud_init()
    module.Agent(server.url).run()

    _, *lines = console.read_text().splitlines()
    reported = {}
    for line in lines:
        body, _, checksum = line.rpartition(" ")
        assert hashlib.sha256(body.encode()).hexdigest()[:8] == checksum
        _, _, check, word, number = body.split()
        reported[check] = word, int(number)
    assert len(reported) == len(lines) == 13
    assert reported["memory"] == ("ok", 7680)
    skipped = {check for check, (word, _) in reported.items() if word != "ok"}
    assert skipped == {"api-endpoint", "registry", "kubeadm", "etcd-disk"}


@pytest.mark.parametrize(
    ("arrival", "end", "word"), [(0, 1800, "ok"), (2400, 4200, "ok"), (9999, 5400, "unread")]
)
def test_it_outlasts_a_wait_for_the_data(module, server, monkeypatch, arrival, end, word):
    clock = SimpleNamespace(now=0)

    def sleep(_):
        clock.now += 300
        if clock.now > arrival:
            write("etc/secret-userdata.txt")

    monkeypatch.setattr(
        module, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=sleep, time=time.time)
    )
    agent = module.Agent(server.url)
    agent.run()
    assert (clock.now, agent.results["bootstrap-data"][0]) == (end, word)


@pytest.mark.parametrize(
    ("host", "dns"), [("silent.test", "no-answer"), ("unknown.test", "no-name"), ("closed.test", "ok")]
)
def test_it_tells_a_fault_of_dns_from_one_of_the_route(module, host, dns):
    found = results(module.Agent(f"https://{host}"))
    assert (found["dns"], found["route"], found["clock"]) == (dns, "unreachable", "pending")


def test_the_store_is_reached_through_the_proxy_and_the_metadata_is_not(module, server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url)
    assert results(module.Agent("http://store.test"))["route"] == "ok"
    assert set(server.paths) == {"http://store.test/ping", "/latest/api/token", ROLES}
    monkeypatch.setenv("https_proxy", "http://closed.test:3128")
    assert results(module.Agent("https://store.test"))["route"] == "proxy"


def test_a_wrong_clock_is_reported_until_it_is_set(module, server):
    agent, server.skew = module.Agent(server.url), -600
    assert results(agent)["clock"] == "skewed"
    assert agent.results["clock"][1] == pytest.approx(600, abs=5)
    server.skew = 0
    assert results(agent)["clock"] == "ok"


def test_a_missing_role_is_told_from_missing_metadata_and_clears_itself(module, server):
    agent, bodies = module.Agent(server.url), server.bodies
    server.bodies = {"/latest/api/token": b"token"}
    assert results(agent)["instance-profile"] == "missing"
    server.bodies = bodies
    assert results(agent)["instance-profile"] == "ok"
    server.bodies = {}
    assert results(module.Agent(server.url))["instance-profile"] == "no-metadata"


def test_the_fetch_gets_time_unless_the_cli_is_absent(module, server):
    agent = module.Agent(server.url)
    assert results(agent)["bootstrap-data"] == "pending"
    agent.began -= 60
    assert results(agent)["bootstrap-data"] == "unread"
    Path("bin/aws").unlink()
    assert results(agent)["bootstrap-data"] == "no-cli"


def test_only_a_joining_machine_needs_the_endpoint_at_once(module, server):
    write(INIT, "controlPlaneEndpoint: closed.test:6443\n")
    assert results(module.Agent(server.url))["api-endpoint"] == "pending"
    Path(INIT).unlink()
    write(JOIN, "discovery:\n  bootstrapToken:\n    apiServerEndpoint: closed.test:6443\n")
    agent = module.Agent(server.url)
    agent.report()
    assert agent.results["api-endpoint"] == ("unreachable", 6443)


def test_a_mirror_stands_in_for_the_registry(module, server):
    write(INIT, "imageRepository: closed.test/kubernetes\n")
    agent = module.Agent(server.url)
    assert results(agent)["registry"] == "unreachable"
    write("etc/containerd/certs.d/closed.test/hosts.toml", f'[host."{server.url}"]\n')
    assert results(agent)["registry"] == "ok"


@pytest.mark.parametrize(
    ("log", "word"),
    [
        ("[ERROR NumCPU]: 1 is less than 2\nerror execution phase preflight: fatal", "numcpu"),
        (
            "error: error execution phase preflight: couldn't validate the identity of the API Server",
            "discovery",
        ),
        ("error execution phase control-plane-join/etcd: timeout", "control-plane-join"),
        ("runcmd: line 2: mount-it: not found", "failed"),
    ],
)
def test_it_says_where_kubeadm_stopped(module, server, log, word):
    write(JOIN, "kind: JoinConfiguration\n")
    agent = module.Agent(server.url)
    assert results(agent)["kubeadm"] == "pending"
    write(LOG, log)
    end_cloud_init("scripts_user failed")
    assert (results(agent)["kubeadm"], agent.results["cloud-init"]) == (word, ("failed", 1))


def test_a_slow_disk_is_measured_without_leaving_a_file(module, server, monkeypatch):
    Path("var/lib/etcd/member").mkdir(parents=True)
    monkeypatch.setattr(os, "fdatasync", lambda _: time.sleep(0.05))
    agent = module.Agent(server.url)
    assert results(agent)["etcd-disk"] == "slow"
    assert agent.results["etcd-disk"][1] >= 50
    assert [each.name for each in Path("var/lib/etcd").iterdir()] == ["member"]


def test_a_broken_check_leaves_the_others(module, server):
    write(RESULT, "{half of it")
    found = results(module.Agent(server.url))
    assert (found["cloud-init"], found["route"]) == ("pending", "ok")
