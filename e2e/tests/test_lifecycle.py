"""One LatticeCluster whose instances boot, from its file to its deletion."""

import re
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

import lookups
import pytest
from conftest import LATTICE_FILES

from sandbox.fleet import booting
from sandbox.fleet.cloud import TAG_PREFIX
from sandbox.fleet.kubelet import CONTROL_PLANE_ROLE
from sandbox.kube import conditions, holds, new_object
from sandbox.workload import CONTROL_PLANE_LABEL, LatticeFile, apply_lattice_file

FILE = LatticeFile([*LATTICE_FILES.values()][-1])
VERSION, NEXT_VERSION = "v1.32.0", "v1.33.2"
CHILD_APPLIES = re.compile(
    r'^apiserver_request_total{.*dry_run="",.*'
    r'resource="(?:(?:aws)?clusters|\w+(?:planes|deployments|checks|proxies|templates))"'
    r'.*subresource="",verb="APPLY".*} (\d+)$',
    re.MULTILINE,
)
POOL = {
    "name": "batch",
    "replicas": 1,
    "instanceType": "c5.xlarge",
    "labels": {"example.com/team": "data", "node-role.kubernetes.io/batch": ""},
    "taints": [{"key": "example.com/batch", "value": "only", "effect": "NoSchedule"}],
}


@pytest.fixture
def fleet(sandbox):
    document = FILE.document
    document["spec"]["provider"]["kubernetes"]["version"] = VERSION
    file = LatticeFile.write(sandbox.processes.folder / "lifecycle.yaml", document)
    with booting(apply_lattice_file(sandbox, file)) as started:
        started.helm.failing.add("cilium")
        yield started
        lookups.delete_all(started.cluster)


def edit(cluster, **spec):
    cluster.sandbox.kube.patch("LatticeCluster", cluster.name, {"spec": spec})


def objects(cluster, kind, labelled=""):
    return cluster.sandbox.kube.items(kind, cluster.namespace, labelled=labelled)


def names(items):
    return {each["metadata"]["name"] for each in items}


def workers(fleet):
    return [node for node in fleet.nodes() if CONTROL_PLANE_ROLE not in node["metadata"]["labels"]]


def instance_of(node):
    return node["spec"]["providerID"].rpartition("/")[2]


def settle(fleet, control_planes, worker_count):
    """Until AWS, the workload cluster and the status all have those numbers, and no more."""

    def agree():
        status, nodes = fleet.cluster.status(), fleet.nodes()
        return (
            (status.get("readyControlPlane"), status.get("readyWorkers")) == (control_planes, worker_count)
            and len(nodes) == len(fleet.instances) == control_planes + worker_count
            and len(objects(fleet.cluster, "Machine")) == len(nodes)
            and all(holds(node, "Ready") for node in nodes)
            and fleet.cluster.is_installed()
        )

    fleet.cluster.wait(f"{control_planes} control planes and {worker_count} workers", agree)


def approved(fleet):
    requests = fleet.api.items("CertificateSigningRequest")
    return names(each for each in requests if holds(each, "Approved"))


def it_is_not_installed_while_its_cni_fails(fleet, cluster):
    def faults():
        return {each["name"]: each.get("message", "") for each in cluster.status().get("addons", [])}

    cluster.wait(
        "the chart's fault in its status", lambda: "could not be downloaded" in faults().get("cni", "")
    )
    cluster.wait("a joined host", lambda: cluster.status().get("hosts", {}).get("byStage", {}).get("joined"))
    assert not any(holds(node, "Ready") for node in fleet.nodes())
    assert cluster.status()["state"] in ("installing", "finalizing")
    assert 0 < cluster.status()["percent"] < 100
    assert not holds(cluster.lattice_cluster(), "Ready")


def it_is_installed_with_three_control_planes_and_five_workers(fleet, cluster):
    rows = [line.split() for line in fleet.kubectl("get", "nodes", "--no-headers").splitlines()]
    expected = [("Ready", "<none>", VERSION)] * 5 + [("Ready", "control-plane", VERSION)] * 3
    assert sorted((state, role, version) for _, state, role, _, version in rows) == expected

    status = cluster.status()
    assert (status["phase"], status["percent"]) == ("Ready", 100)
    assert (status["readyControlPlane"], status["readyWorkers"]) == (3, 5)
    assert status["hosts"]["byStage"] == {"done": 8}
    assert {host["inventory"]["instanceId"] for host in status["hosts"]["items"]} == set(fleet.instances)
    assert {each["name"] for each in status["addons"] if each["ready"]} == {
        "cloud-controller-manager",
        "cni",
        "ebs-csi",
    }
    cluster.wait(
        "a healthy etcd", lambda: holds(objects(cluster, "KubeadmControlPlane")[0], "EtcdClusterHealthy")
    )
    assert "secret" not in {resource.kind for resource in cluster.region.inventory()}


def cluster_api_spreads_its_control_plane_under_the_contract_in_force(fleet, cluster):
    sandbox = cluster.sandbox
    crd = sandbox.kube.get("CustomResourceDefinition", "awsclusters.infrastructure.cluster.x-k8s.io")
    assert ("cluster.x-k8s.io/v1beta2" in crd["metadata"]["labels"]) == (sandbox.contract == "v1beta2")
    machines = objects(cluster, "Machine", CONTROL_PLANE_LABEL)
    zones = {machine["spec"]["failureDomain"] for machine in machines}
    assert len(zones) == 3
    assert zones <= set(cluster.aws_cluster()["status"]["failureDomains"])


def a_pass_over_a_settled_cluster_applies_no_child(fleet, cluster):
    """The defaults that Cluster API fills in must not make a child look different for ever."""

    def applies():
        metrics = cluster.sandbox.kube.kubectl("get", "--raw=/metrics").stdout
        return sum(map(int, CHILD_APPLIES.findall(metrics)))

    def wants_standbys():
        return "capra.lattice.dev/standby-count" in cluster.aws_cluster()["metadata"]["annotations"]

    # That is the installation's last apply.
    cluster.wait("the end of its standbys", lambda: not wants_standbys())
    before = applies()
    # Once the Cluster exists, this changes nothing but the generation.
    edit(cluster, installation={"hold": True})
    cluster.wait("a pass", cluster.is_installed)
    assert applies() == before > 0


def only_a_nodes_own_serving_certificate_is_approved(fleet, cluster):
    cluster.wait(
        "eight approvals", lambda: approved(fleet) == {each.request for each in fleet.instances.values()}
    )
    asker, other = (fleet.instances[instance_of(node)] for node in workers(fleet)[:2])
    own, others = asker.record["PrivateIpAddress"], other.record["PrivateIpAddress"]
    forged = {
        asker.kubelet.request_certificate([own, others]),
        asker.kubelet.request_certificate([own, "kubernetes.default.svc"]),
        asker.kubelet.request_certificate([own], sender=fleet.api),
    }
    # It comes last, so that its approval shows that the others have been looked at.
    renewal = asker.kubelet.request_certificate([own])

    cluster.wait("the renewal's approval", lambda: renewal in approved(fleet))
    for name in forged:
        assert conditions(fleet.api.get("CertificateSigningRequest", name)) == {}


def endpoints_becomes_a_service_whose_host_is_discovered(fleet, cluster):
    if "endpoints" not in FILE.document["spec"]:
        edit(cluster, endpoints={"service": {"type": "LoadBalancer"}})
    host = cluster.wait("the Service's host", lambda: cluster.status().get("endpointsHost"))

    cluster.wait(
        "the warning that it is billed for nothing",
        lambda: (
            conditions(cluster.lattice_cluster())["EndpointsReady"]["reason"] == "NothingBehindLoadBalancer"
        ),
    )
    [service] = fleet.api.items("Service", "lattice-system")
    assert [port["port"] for port in service["spec"]["ports"]] == [50051, 8443]
    assert service["status"]["loadBalancer"]["ingress"] == [{"hostname": host}]
    assert host in [
        each["DNSName"] for each in cluster.region.elbv2.describe_load_balancers()["LoadBalancers"]
    ]


@contextmanager
def launching(fleet, cluster):
    """Launches an instance with a worker's bootstrap data, or with one of its values replaced."""
    worker, ec2, launched = fleet.instances[instance_of(workers(fleet)[0])], cluster.region.ec2, []

    def run(pattern=rb"^$", replacement=b""):
        tag = {"Key": f"{TAG_PREFIX}/cluster/{cluster.name}", "Value": "shared"}
        [instance] = ec2.run_instances(
            MinCount=1,
            MaxCount=1,
            UserData=re.sub(pattern, replacement, worker.data),
            TagSpecifications=[{"ResourceType": "instance", "Tags": [tag]}],
            **{field: worker.record[field] for field in ("ImageId", "InstanceType", "SubnetId")},
        )["Instances"]
        launched.append(instance["InstanceId"])
        return cluster.wait("its first boot", lambda: fleet.instances.get(instance["InstanceId"]))

    try:
        yield run
    finally:
        if launched:
            ec2.terminate_instances(InstanceIds=launched)
        cluster.wait("their end", lambda: fleet.instances.keys().isdisjoint(launched))


def an_instance_with_wrong_data_does_not_join(fleet, cluster):
    for pattern, replacement, problem in [
        (rb"(token: \w+)\.\w+", rb"\1.0123456789abcdef", "answers 401"),
        (rb"sha256:\w+", b"sha256:" + b"0" * 64, "caCertHashes"),
        (rb"apiServerEndpoint: ", b"apiServerEndpoint: other-", "no API server answers"),
    ]:
        with launching(fleet, cluster) as launch:
            instance = launch(pattern, replacement)
            assert problem in cluster.wait("its problem", lambda instance=instance: instance.problem)
            assert instance.record["PrivateDnsName"] not in names(fleet.nodes())


def an_instance_joins_only_through_a_registered_control_plane(fleet, cluster):
    kube, elbv2 = cluster.sandbox.kube, cluster.region.elbv2
    [group] = [
        each["TargetGroupArn"]
        for each in elbv2.describe_target_groups()["TargetGroups"]
        if each["Port"] == 6443
    ]
    targets = [
        each["Target"]
        for each in elbv2.describe_target_health(TargetGroupArn=group)["TargetHealthDescriptions"]
    ]
    assert len(targets) == 3
    with launching(fleet, cluster) as launch:
        # Or capra would register them again.
        kube.patch("Cluster", cluster.name, {"spec": {"paused": True}}, cluster.namespace)
        try:
            cluster.wait(
                "the pause", lambda: all(holds(each, "Paused") for each in objects(cluster, "AWSMachine"))
            )
            elbv2.deregister_targets(TargetGroupArn=group, Targets=targets)
            instance = launch()
            assert "no API server answers" in cluster.wait("its problem", lambda: instance.problem)
        finally:
            elbv2.register_targets(TargetGroupArn=group, Targets=targets)
            kube.patch("Cluster", cluster.name, {"spec": {"paused": None}}, cluster.namespace)

        # It has no Machine, so nothing vouches for it.
        stranger = cluster.wait("its request for a certificate", lambda: instance.request)
        known = fleet.instances[
            instance_of(
                next(each for each in fleet.nodes() if each["metadata"]["name"] != instance.kubelet.node)
            )
        ]
        renewal = known.kubelet.request_certificate([known.record["PrivateIpAddress"]])
        cluster.wait("a later request's approval", lambda: renewal in approved(fleet))
        assert stranger not in approved(fleet)


def counts_scale_and_a_pool_has_its_type_labels_and_taints(fleet, cluster):
    before = set(fleet.instances)
    edit(cluster, nodes={"workers": 1, "pools": [POOL]})
    settle(fleet, 3, 2)

    [new] = set(fleet.instances) - before
    assert fleet.instances[new].record["InstanceType"] == POOL["instanceType"]

    def is_as_asked():
        node = fleet.api.get("Node", fleet.instances[new].kubelet.node)
        labels = POOL["labels"] | {"lattice.dev/pool": POOL["name"]}
        return (
            labels.items() <= node["metadata"]["labels"].items() and node["spec"]["taints"] == POOL["taints"]
        )

    cluster.wait("the pool's labels and taints, and no other taint", is_as_asked)


def gitops_gets_its_root_application(fleet, cluster):
    edit(
        cluster,
        gitops={"repository": "https://git.example/fleet.git", "branch": "live", "path": "clusters/a"},
    )
    cluster.wait(
        "a healthy root Application",
        lambda: any(each["name"] == "gitops" and each["ready"] for each in cluster.status()["addons"]),
    )
    assert fleet.api.get("Application", "root", "argocd")["spec"]["source"] == {
        "repoURL": "https://git.example/fleet.git",
        "targetRevision": "live",
        "path": "clusters/a",
    }


def an_unhealthy_node_is_replaced(fleet, cluster):
    before, count = set(fleet.instances), len(workers(fleet))
    unhealthy = instance_of(workers(fleet)[0])
    fleet.silence(unhealthy, ago=timedelta(minutes=6))

    cluster.wait("its termination", lambda: unhealthy not in fleet.instances)
    settle(fleet, 3, count)
    assert before - set(fleet.instances) == {unhealthy}


def a_wrong_step_in_version_is_refused(fleet, cluster):
    # One skips a minor version, and the other is a downgrade.
    for version in ("1.34.0", "1.31.4"):
        document = cluster.lattice_cluster()
        del document["metadata"]["resourceVersion"]
        document["spec"]["provider"]["kubernetes"]["version"] = version
        result = cluster.sandbox.kube.apply(document, check=False)
        assert result.returncode != 0
        assert "spec.provider.kubernetes.version" in result.stderr
        assert objects(cluster, "KubeadmControlPlane")[0]["spec"]["version"] == VERSION


def an_upgrade_rolls_the_control_plane_and_then_the_workers(fleet, cluster):
    before, count = set(fleet.instances), len(workers(fleet))
    old_templates = names(objects(cluster, "AWSMachineTemplate"))
    # A new volume size as well, since a version alone needs no new template.
    sizes = {"cpRootVolumeSizeGb": 120, "workerRootVolumeSizeGb": 120}
    edit(cluster, provider={"kubernetes": {"version": NEXT_VERSION}, "config": {"aws": sizes}})

    def has_rolled():
        machines = objects(cluster, "Machine")
        kinds = {
            (CONTROL_PLANE_LABEL in each["metadata"]["labels"], each["spec"]["version"]) for each in machines
        }
        assert not {(True, VERSION), (False, NEXT_VERSION)} <= kinds, "a worker is ahead of the control plane"
        return before.isdisjoint(fleet.instances)

    cluster.wait("every machine's replacement", has_rolled)
    settle(fleet, 3, count)
    assert {node["status"]["nodeInfo"]["kubeletVersion"] for node in fleet.nodes()} == {NEXT_VERSION}
    assert {volume["Size"] for volume in cluster.region.ec2.describe_volumes()["Volumes"]} == {120}
    cluster.wait("the new version in its status", lambda: cluster.status()["version"] in NEXT_VERSION)
    cluster.wait(
        "the old templates to go",
        lambda: old_templates.isdisjoint(names(objects(cluster, "AWSMachineTemplate"))),
    )


def it_is_moved_without_a_write_and_deleted_with_nothing_left(sandbox, fleet, cluster, target):
    spec, instances = cluster.lattice_cluster()["spec"], set(fleet.instances)
    count, earlier = len(workers(fleet)), len(sandbox.account.calls(cluster.region_name))

    destination = f"--to-kubeconfig={target.kube.admin_kubeconfig}"
    sandbox.clusterctl.run("move", f"--namespace={cluster.namespace}", destination, variables={})
    cluster.wait("the phase Moved", lambda: cluster.status()["phase"] == "Moved")
    target.kube.apply(new_object("LatticeCluster", cluster.name, spec=spec))
    moved = replace(cluster, sandbox=target)
    fleet.follow(moved)
    try:
        lookups.delete_all(cluster)
        settle(fleet, 3, count)
        assert set(fleet.instances) == instances
        assert [call for call in sandbox.account.calls(cluster.region_name)[earlier:] if call.is_write] == []

        moved.delete()
        # clusterctl made the namespace there, so capra leaves it.
        moved.wait("its deletion", lambda: not moved.lattice_cluster())
        assert moved.region.inventory() == []
        for kind in ("Cluster", "AWSMachineTemplate", "HelmChartProxy"):
            assert objects(moved, kind) == []
    finally:
        fleet.follow(cluster)


# The steps between the installation and the move, each with whether it is part of the main job.
STEPS = [
    (it_is_installed_with_three_control_planes_and_five_workers, True),
    (cluster_api_spreads_its_control_plane_under_the_contract_in_force, True),
    (a_pass_over_a_settled_cluster_applies_no_child, True),
    (only_a_nodes_own_serving_certificate_is_approved, False),
    (endpoints_becomes_a_service_whose_host_is_discovered, False),
    (an_instance_with_wrong_data_does_not_join, False),
    (an_instance_joins_only_through_a_registered_control_plane, False),
    (counts_scale_and_a_pool_has_its_type_labels_and_taints, True),
    (gitops_gets_its_root_application, False),
    (an_unhealthy_node_is_replaced, False),
    (a_wrong_step_in_version_is_refused, False),
    (an_upgrade_rolls_the_control_plane_and_then_the_workers, True),
]


@pytest.mark.main_job
def test_a_cluster_from_its_file_to_its_deletion(sandbox, fleet, is_main_job_only, request):
    cluster = fleet.cluster
    if not is_main_job_only:
        it_is_not_installed_while_its_cni_fails(fleet, cluster)
    fleet.helm.failing.clear()
    cluster.wait("its installation", cluster.is_installed)
    for step, is_main_job in STEPS:
        if is_main_job or not is_main_job_only:
            step(fleet, cluster)
            cluster.wait("its installation", cluster.is_installed)
    # The second management cluster starts only now, so that it does not slow the earlier steps.
    target = request.getfixturevalue("target")
    it_is_moved_without_a_write_and_deleted_with_nothing_left(sandbox, fleet, cluster, target)
