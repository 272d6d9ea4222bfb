"""capra's host agent. It reports on the serial console what keeps a new machine from joining.

Paths are relative to the root folder. A result is a word and a number.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import socket
import ssl
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from urllib import request

OK, PENDING, SKIPPED = ("ok", 0), ("pending", 0), ("skipped", 0)
TIMEOUT, PAUSE, REPEAT, FETCH_SECONDS, WAIT_SECONDS, LIFETIME = 3, 5, 60, 45, 3600, 1800
MOST_SKEW, SLOWEST_SYNC_MS = 240, 10
INIT, JOIN = "run/kubeadm/kubeadm.yaml", "run/kubeadm/kubeadm-join-config.yaml"
DNS_FAULTS = ("no-answer", "no-name")


def read(*paths: str) -> str:
    text = ""
    for path in paths:
        with suppress(OSError):
            text += Path(path).read_text("ascii", "replace")
    return text


def first(pattern: str, text: str) -> str:
    found = re.search(pattern, text, re.MULTILINE)
    return found[1] if found else ""


def ask(query: str | request.Request, direct: bool = False) -> HTTPResponse | str:
    """The reply, or why there is none. Nothing secret goes over TLS, so any certificate will do."""
    opener = request.OpenerDirector()
    opener.add_handler(request.ProxyHandler({} if direct else None))
    opener.add_handler(request.HTTPHandler())
    opener.add_handler(request.HTTPSHandler(context=ssl._create_unverified_context()))
    try:
        reply: HTTPResponse | None = opener.open(query, timeout=TIMEOUT)
    except (OSError, HTTPException) as error:
        cause = getattr(error, "reason", error)
        if isinstance(cause, socket.gaierror):
            return "no-answer" if cause.errno == socket.EAI_AGAIN else "no-name"
        return "unreachable"
    return reply or "unreachable"


def write_console(text: str) -> None:
    # It is opened each time, since the login prompt hangs up on other writers.
    with suppress(OSError):
        console = os.open("dev/console", os.O_WRONLY | os.O_APPEND | os.O_NOCTTY)
        with os.fdopen(console, "w") as file:
            file.write(text)


def line(check: str, word: str, number: int) -> str:
    body = f"capra-agent 1 {check} {word} {number}"
    return f"{body} {hashlib.sha256(body.encode()).hexdigest()[:8]}\n"


class Agent:
    def __init__(self, store: str) -> None:
        self.store = store
        self.began = time.monotonic()
        checks = "dns route clock instance-profile bootstrap-data api-endpoint registry cloud-init kubeadm"
        self.results = dict.fromkeys(checks.split(), PENDING)
        self.dns: dict[str, str] = {}

    def reach(self, check: str, url: str) -> HTTPResponse | str:
        reply = ask(url)
        self.dns[check] = reply if isinstance(reply, str) and reply in DNS_FAULTS else "ok"
        return reply

    def route(self) -> tuple[str, int]:
        reply = self.reach("route", self.store + "/ping")
        if isinstance(reply, str):
            return ("proxy" if request.getproxies().get("https") else "unreachable", 0)
        date = parsedate_tz(reply.headers.get("Date", ""))
        skew = round(abs(time.time() - mktime_tz(date))) if date else 0
        self.results["clock"] = ("skewed" if skew > MOST_SKEW else "ok", skew) if date else SKIPPED
        return OK

    def clock(self) -> tuple[str, int]:
        """The route's check reads it, and is repeated while chrony may yet set it."""
        if self.results["clock"][0] == "skewed":
            self.route()
        return self.results["clock"]

    def instance_profile(self) -> tuple[str, int]:
        base = os.environ.get("AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://169.254.169.254").rstrip("/")
        headers = {"X-aws-ec2-metadata-token-ttl-seconds": "60"}
        reply = ask(request.Request(base + "/latest/api/token", None, headers, method="PUT"), True)
        if isinstance(reply, str) or reply.status != 200:
            return ("no-metadata", 0)
        headers = {"X-aws-ec2-metadata-token": reply.read().decode()}
        url = base + "/latest/meta-data/iam/security-credentials/"
        reply = ask(request.Request(url, None, headers), True)
        if isinstance(reply, str) or reply.status not in (200, 404):
            return ("no-metadata", 0)
        return OK if reply.status == 200 and reply.read().strip() else ("missing", 0)

    def bootstrap_data(self) -> tuple[str, int]:
        if Path("etc/secret-userdata.txt").exists():
            return OK
        if not shutil.which("aws"):
            return ("no-cli", 0)
        return ("unread", 0) if time.monotonic() - self.began > FETCH_SECONDS else PENDING

    def api_endpoint(self) -> tuple[str, int]:
        pattern = r"^ *(?:apiServerEndpoint|controlPlaneEndpoint|server): \"?(?:https://)?([\w.:\[\]-]+)"
        endpoint = first(pattern, read(JOIN, INIT, "etc/rancher/rke2/config.yaml"))
        if not endpoint:
            return self.absent()
        if not isinstance(self.reach("api-endpoint", f"https://{endpoint}/healthz"), str):
            return OK
        # The first control plane is itself what the endpoint leads to.
        if read(INIT) and self.results["kubeadm"] != OK:
            return PENDING
        return ("unreachable", int(first(r":(\d+)$", endpoint) or 443))

    def registry(self) -> tuple[str, int]:
        if not read(INIT, JOIN):
            return self.absent()
        name = first(r"^imageRepository: \"?([\w.:-]+)", read(INIT)) or "registry.k8s.io"
        hosts = "etc/containerd/certs.d/{}/hosts.toml"
        text = read(hosts.format(name)) or read(hosts.format("_default"))
        urls = re.findall(r'^\[host\."(http[^"]+)"', text, re.MULTILINE)
        urls.append(first(r'^server *= *"(http[^"]+)"', text) or f"https://{name}")
        return ("unreachable", 0) if all(isinstance(ask(f"{url}/v2/"), str) for url in urls) else OK

    def etcd_disk(self) -> tuple[str, int]:
        """The 99th percentile of fdatasync, once etcd has shown where it writes."""
        for folder in ("var/lib/etcd", "var/lib/rancher/rke2/server/db/etcd"):
            if Path(folder, "member").is_dir():
                times: list[float] = []
                with tempfile.TemporaryFile(buffering=0, dir=folder) as file:
                    while len(times) < 200 and sum(times) < 2:
                        file.write(bytes(2300))
                        began = time.monotonic()
                        os.fdatasync(file)
                        times.append(time.monotonic() - began)
                slowest = round(sorted(times)[len(times) * 99 // 100 - 1] * 1000)
                return ("slow" if slowest > SLOWEST_SYNC_MS else "ok", slowest)
        return SKIPPED

    def cloud_init(self) -> tuple[str, int]:
        text = read("run/cloud-init/result.json")
        errors = len(json.loads(text)["v1"]["errors"]) if text else 0
        return ("failed", errors) if errors else OK if text else PENDING

    def kubeadm(self) -> tuple[str, int]:
        if not read(INIT, JOIN):
            return self.absent()
        if Path("run/cluster-api/bootstrap-success.complete").exists():
            return OK
        log = read("var/log/cloud-init-output.log")
        phase = first(r"error execution phase ([a-z-]{1,24})", log)
        if phase and "couldn't validate the identity of the API Server" in log:
            return ("discovery", 0)
        if phase:
            return (first(r"\[ERROR (NumCPU|Mem|ImagePull|KubeletVersion)\]", log).lower() or phase, 0)
        return PENDING if self.results["cloud-init"] == PENDING else ("failed", 0)

    def absent(self) -> tuple[str, int]:
        """For a check whose configuration the bootstrap data has not written."""
        return PENDING if self.results["cloud-init"] == PENDING else SKIPPED

    def update(self, check: str) -> None:
        # A check that breaks must not end the others.
        with suppress(Exception):
            if self.results.get(check, PENDING)[0] not in ("ok", "slow"):
                self.results[check] = getattr(self, check.replace("-", "_"))()

    def inventory(self) -> None:
        self.results["cpus"] = ("ok", os.cpu_count() or 0)
        self.results["memory"] = ("ok", int(first(r"^MemTotal: *(\d+)", read("proc/meminfo")) or 0) >> 10)
        device = Path().stat().st_dev
        sectors = read(f"sys/dev/block/{os.major(device)}:{os.minor(device)}/../size")
        size = int(sectors) * 512 if sectors else shutil.disk_usage(".").total
        self.results["disk"] = ("ok", round(size / 2**30))

    def report(self) -> str:
        self.inventory()
        for check in ("cloud-init", "kubeadm", "bootstrap-data", "etcd-disk", "clock"):
            self.update(check)
        with ThreadPoolExecutor(4) as pool:
            pool.map(self.update, ("route", "instance-profile", "api-endpoint", "registry"))
        self.results["dns"] = (min(self.dns.values(), default="pending"), 0)
        return "\n" + "".join(line(check, *result) for check, result in self.results.items())

    def run(self) -> None:
        shown, shown_at, since = "", 0.0, self.began
        while time.monotonic() - since < LIFETIME:
            text = self.report()
            # A machine may wait for its data, and begins to join only then.
            if self.results["bootstrap-data"] != OK:
                since = min(time.monotonic(), self.began + WAIT_SECONDS)
            if text != shown or time.monotonic() - shown_at > REPEAT:
                write_console(text)
                shown, shown_at = text, time.monotonic()
            if all(word in ("ok", "slow", "skipped") for word, _ in self.results.values()):
                return
            time.sleep(PAUSE)


if __name__ == "__main__":
    settings = json.loads(Path(sys.argv[1]).read_bytes())
    os.environ.update(settings["environment"])
    Agent((settings["endpoint"] or os.environ.get("AWS_ENDPOINT_URL") or settings["store"]).rstrip("/")).run()
