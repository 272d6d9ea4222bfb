"""Child processes: started with a clean environment, logged, watched, and ended together."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

type Command = Sequence[str | Path]

LOOPBACK = "127.0.0.1"
POLL_SECONDS = 0.5
LOG_LINES_SHOWN = 15


class SandboxError(Exception):
    """A part of the sandbox failed, or something awaited did not happen."""


def listen(address: tuple[str, int], cleanup: ExitStack) -> socket.socket:
    """A socket for a thread to serve. The cleanup ends the thread's wait."""
    listener = cleanup.enter_context(socket.create_server(address))
    cleanup.callback(listener.shutdown, socket.SHUT_RDWR)
    return listener


class Processes:
    """Children stay in our process group, so that whatever ends the group ends them too."""

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self.folder = folder
        self._cleanup = cleanup
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        # capra keeps prices here. A test replaces it, so as not to see those of another.
        self.cache = folder / "cache"
        # Nothing else is inherited: no child may see the user's keys, kubeconfig or proxy.
        self._environment = {
            "PATH": os.defpath,
            "HOME": str(folder),
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        # Bound but never listening, so every connection to it is refused.
        closed = cleanup.enter_context(socket.socket())
        closed.bind((LOOPBACK, 0))
        self.offline = {"HTTPS_PROXY": f"http://{LOOPBACK}:{closed.getsockname()[1]}"}

    def free_port(self) -> int:
        """It stays bound, so the kernel gives it to nobody else. A server takes it with SO_REUSEADDR."""
        holder = self._cleanup.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((LOOPBACK, 0))
        port: int = holder.getsockname()[1]
        return port

    def listen(self) -> socket.socket:
        return listen((LOOPBACK, 0), self._cleanup)

    def keep[T](self, context: AbstractContextManager[T]) -> T:
        """Enters it, and leaves it before any server that has started so far is ended."""
        return self._cleanup.enter_context(context)

    def start(self, name: str, command: Command, environment: Mapping[str, str] | None = None) -> None:
        """Runs a server until the sandbox closes, with its output in `<name>.log`."""
        with self._log(name).open("ab") as log:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=self._variables(environment),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        # All state is thrown away, so there is nothing to shut down gracefully.
        self._cleanup.callback(process.wait)
        self._cleanup.callback(process.kill)
        self._running[name] = process

    def end(self, name: str, *signals: signal.Signals) -> int:
        """Sends signals after which a server should exit, and returns its exit status."""
        process = self._running.pop(name)
        for each in signals:
            process.send_signal(each)
        return process.wait(timeout=60)

    def freeze(self, name: str) -> None:
        self._running[name].send_signal(signal.SIGSTOP)

    def is_watched(self, name: str) -> bool:
        return name in self._running

    def run(
        self,
        command: Command,
        environment: Mapping[str, str] | None = None,
        *,
        stdin: str = "",
        check: bool = True,
    ) -> subprocess.CompletedProcess[str]:
        result = subprocess.run(
            command,
            cwd=self.folder,
            env=self._variables(environment),
            input=stdin,
            capture_output=True,
            text=True,
            timeout=300,
        )
        if check and result.returncode != 0:
            words = " ".join(map(str, command))
            raise SandboxError(f"`{words}` exited with {result.returncode}:\n{result.stderr}")
        return result

    def wait[T](self, what: str, probe: Callable[[], T | None], seconds: float = 120) -> T:
        """Returns the probe's first true value. Gives up at once if a server has exited."""
        deadline = time.monotonic() + seconds
        while True:
            self.require_running()
            if found := probe():
                return found
            if time.monotonic() > deadline:
                raise SandboxError(f"waited {seconds:.0f} s in vain for {what}")
            time.sleep(POLL_SECONDS)

    def output(self, name: str) -> str:
        return self._log(name).read_text(errors="replace")

    def require_running(self) -> None:
        for name, process in self._running.items():
            if process.poll() is not None:
                lines = self.output(name).splitlines()[-LOG_LINES_SHOWN:]
                raise SandboxError("\n".join([f"{name} exited with {process.returncode}:", *lines]))

    def _variables(self, own: Mapping[str, str] | None) -> dict[str, str]:
        return {**self._environment, "XDG_CACHE_HOME": str(self.cache), **(own or {})}

    def _log(self, name: str) -> Path:
        return self.folder / f"{name}.log"
