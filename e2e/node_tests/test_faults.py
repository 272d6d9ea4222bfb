"""The lane can fail. Each fault is hidden from the packets alone, since capra would repair it in moto."""

from clusters import control_planes, new_cluster

from sandbox.nodes.addresses import AWS_PORT, INTERNET_HOST
from sandbox.nodes.firewall import Drop

ETCD_PORT = 2379


def without_the_etcd_rule(topology):
    for group in topology.groups:
        group["IpPermissions"] = [
            each for each in group["IpPermissions"] if each.get("FromPort") != ETCD_PORT
        ]


def without_nat_routes(topology):
    for table in topology.route_tables:
        table["Routes"] = [each for each in table["Routes"] if "NatGatewayId" not in each]


def booted_control_planes(cluster, running):
    """The nodes that have a Machine, which a standby has not, oldest first."""
    machines = sorted(control_planes(cluster), key=lambda it: it["metadata"]["creationTimestamp"])
    ids = [it["spec"].get("providerID", "").rpartition("/")[2] for it in machines]
    return [running.nodes[it] for it in ids if it in running.nodes]


def test_without_the_etcd_rule_no_second_control_plane_joins(sandbox):
    made = new_cluster(sandbox, "no-etcd", "us-east-2", {"workers": 0}, fault=without_the_etcd_rule)
    with made as (cluster, running):
        cluster.wait("a second control plane", lambda: len(booted_control_planes(cluster, running)) == 2)
        first, second = booted_control_planes(cluster, running)
        cluster.wait("kubeadm's complaint", lambda: "error execution phase check-etcd" in second.console())
        assert running.denied() == {Drop(second.address, first.address, "tcp", ETCD_PORT)}
        assert sum("nodeRef" in each["status"] for each in control_planes(cluster)) == 1
        assert not cluster.is_installed()


def test_without_the_nat_route_no_machine_gets_its_bootstrap_data(sandbox):
    made = new_cluster(sandbox, "no-nat", "eu-west-1", {"workers": 0}, fault=without_nat_routes)
    with made as (cluster, running):
        cluster.wait("the first instance and two standbys", lambda: len(running.nodes) == 3)
        nodes = [*running.nodes.values()]
        cluster.wait("the complaints", lambda: all("capra: could not read" in it.console() for it in nodes))
        assert running.unrouted() == {Drop(it.address, INTERNET_HOST, "tcp", AWS_PORT) for it in nodes}
        assert "GetSecretValue" not in [call.action for call in sandbox.account.calls(cluster.region_name)]
        assert not cluster.is_installed()
