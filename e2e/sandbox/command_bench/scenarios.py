"""Sets the sandbox up for each size of each scenario. A step yields the values that its rows refer to."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sandbox.assets import write_assets
from sandbox.command_bench import copies, inputs
from sandbox.fleet import booting
from sandbox.session import Sandbox
from sandbox.workload import LatticeFile, Workload, apply_lattice_file

type Values = dict[str, str]


class Scenarios:
    """They are used in the order of their methods, each from its smaller size to its larger."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._original: copies.Original | None = None
        self._copies = 0

    @contextmanager
    def files(self, count: int) -> Iterator[Values]:
        sandbox = self._sandbox
        folder = sandbox.processes.folder / f"{count}-files"
        folder.mkdir()
        for number in range(count):
            LatticeFile.write(folder / f"{number}.yaml", inputs.varied_cluster(f"team-{count}-{number}"))
        for region in inputs.REGIONS:
            sandbox.account.region(region).ensure_key_pair(inputs.KEY_PAIR)
        # The manager would build whatever `apply` stores.
        with sandbox.serving_only():
            yield {"folder": str(folder), "region": inputs.REGIONS[0]}
            sandbox.kube.kubectl("delete", "--raw=/apis/lattice.dev/v1alpha1/latticeclusters")

    @contextmanager
    def machines(self, count: int) -> Iterator[Values]:
        cluster, path = self._apply(f"bench-{count}-machines", count, is_held=False)
        with booting(cluster):
            cluster.wait("its installation", cluster.is_installed)
            self._original = self._original or copies.Original.read(cluster)
            paths = {"file": str(path), "clusterctl": str(self._sandbox.clusterctl.configuration)}
            yield self._values(cluster.name, cluster.region_name) | paths
            self._remove(cluster)

    @contextmanager
    def planned_machines(self, count: int) -> Iterator[Values]:
        """Two held clusters, since the page and the REST API each delete one."""
        clusters = [self._apply(f"{it}-{count}", count, is_held=True)[0] for it in ("page", "rest")]
        page, rest = (self._values(it.name, it.region_name) for it in clusters)
        yield page | {"other_id": rest["id"]}
        for cluster in clusters:
            self._remove(cluster)

    @contextmanager
    def masters(self, count: int) -> Iterator[Values]:
        """An OpenShift installer's assets, for a cluster whose bootstrap is complete at once."""
        sandbox, name, region = self._sandbox, f"openshift-{count}", inputs.REGIONS[0]
        assets = write_assets(sandbox, sandbox.processes.folder / name, name, region, masters=count)
        route53 = sandbox.account.client("route53", region)
        route53.create_hosted_zone(Name=assets.base_domain, CallerReference=name)
        marker = ("configmap", "bootstrap", "--namespace=kube-system")
        sandbox.kube.kubectl("create", *marker, "--from-literal=status=complete")
        yield {"name": assets.cluster.name, "assets": str(assets.folder), "region": region}
        sandbox.kube.kubectl("delete", *marker)

    @contextmanager
    def clusters(self, count: int) -> Iterator[Values]:
        if not self._original:
            with self.machines(8):
                pass
        assert self._original
        if not self._copies:
            copies.stop_controllers(self._sandbox)
        copies.add_copies(self._original, range(self._copies, count))
        orphan, self._copies = f"orphan-{self._copies}", count
        yield self._values("copy-1", copies.REGION) | {"orphan": orphan, "unused": f"new-{count}"}

    def _apply(self, name: str, machines: int, *, is_held: bool) -> tuple[Workload, Path]:
        document = inputs.sized_cluster(name, inputs.REGIONS[0], machines)
        if is_held:
            document["spec"]["installation"] = {"hold": True}
        path = self._sandbox.processes.folder / f"{name}.yaml"
        return apply_lattice_file(self._sandbox, LatticeFile.write(path, document)), path

    def _values(self, name: str, region: str) -> Values:
        found = self._sandbox.wait(name, lambda: self._sandbox.kube.get("LatticeCluster", name))
        return {"name": name, "id": found["metadata"]["uid"], "region": region}

    @staticmethod
    def _remove(cluster: Workload) -> None:
        """`destroy` may have been left out or cut off."""
        cluster.delete()
        cluster.wait("its deletion", cluster.is_gone)
