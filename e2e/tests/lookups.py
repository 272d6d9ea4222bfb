"""What AWS holds for a cluster, found from the IDs that its objects record."""

import base64
import json

from sandbox.account import INSTANCE_KEY, USER_KEY, tags
from sandbox.kube import is_ready
from sandbox.paths import CAPRA

PREFIX = "sigs.k8s.io/cluster-api-provider-aws"


def capa_tags(cluster, name, role, *, cloud=False):
    """The tags by which CAPA, and with `cloud` the cloud controller manager, would know a resource."""
    expected = {"Name": name, f"{PREFIX}/cluster/{cluster.name}": "owned", f"{PREFIX}/role": role}
    return expected | ({f"kubernetes.io/cluster/{cluster.name}": "owned"} if cloud else {})


def assert_tagged(resource, expected):
    actual = tags(resource)
    assert {key: actual.get(key) for key in expected} == expected


def vpc_id(cluster):
    return cluster.aws_cluster()["spec"]["network"]["vpc"]["id"]


def in_vpc(cluster, name="vpc-id"):
    return [{"Name": name, "Values": [vpc_id(cluster)]}]


def subnets(cluster):
    """By access (public or private) and zone."""
    found = cluster.region.ec2.describe_subnets(Filters=in_vpc(cluster))["Subnets"]
    return {(tags(each)[f"{PREFIX}/role"], each["AvailabilityZone"]): each for each in found}


def subnet_ids(cluster, access):
    return {subnet["SubnetId"] for (role, _), subnet in subnets(cluster).items() if role == access}


def nat_gateways(cluster):
    return cluster.region.ec2.describe_nat_gateways(Filters=in_vpc(cluster))["NatGateways"]


def groups(cluster):
    """By role."""
    found = cluster.region.ec2.describe_security_groups(Filters=in_vpc(cluster))["SecurityGroups"]
    return {tags(each)[f"{PREFIX}/role"]: each for each in found if each["GroupName"] != "default"}


def load_balancer(cluster):
    vpc = vpc_id(cluster)
    [found] = [
        lb for lb in cluster.region.elbv2.describe_load_balancers()["LoadBalancers"] if lb["VpcId"] == vpc
    ]
    return found


def target_group(cluster):
    vpc = vpc_id(cluster)
    [found] = [
        tg for tg in cluster.region.elbv2.describe_target_groups()["TargetGroups"] if tg["VpcId"] == vpc
    ]
    return found


def instance(cluster):
    """That of the only control-plane machine, which gets no other until this one has booted."""
    return launched(cluster, cluster.control_plane()["metadata"]["name"])


def machine(cluster):
    """The Machine that owns the first control-plane AWSMachine."""
    owners = cluster.control_plane()["metadata"]["ownerReferences"]
    [name] = [owner["name"] for owner in owners if owner["kind"] == "Machine"]
    return cluster.sandbox.kube.get("Machine", name, cluster.namespace)


def secret_names(cluster):
    stored = cluster.control_plane()["spec"]["cloudInit"]
    return [f"{stored['secretPrefix']}-{index}" for index in range(stored["secretCount"])]


def launched(cluster, name):
    """The instance of an AWSMachine, once that is ready."""
    cluster.wait(f"the AWSMachine {name}", lambda: is_ready(cluster.aws_machine(name)))
    known = [cluster.aws_machine(name)["spec"]["instanceID"]]
    return cluster.region.ec2.describe_instances(InstanceIds=known)["Reservations"][0]["Instances"][0]


def user_data(cluster, instance):
    ec2 = cluster.region.ec2
    attribute = ec2.describe_instance_attribute(InstanceId=instance["InstanceId"], Attribute="userData")
    return base64.b64decode(attribute["UserData"]["Value"])


def pool_instances(cluster, name):
    """By ID, all that the group of that name has launched and not terminated."""
    filters = [
        {"Name": "tag:aws:autoscaling:groupName", "Values": [name]},
        {"Name": "instance-state-name", "Values": ["running"]},
    ]
    reservations = cluster.region.ec2.describe_instances(Filters=filters)["Reservations"]
    return {it["InstanceId"]: it for each in reservations for it in each["Instances"]}


def routes(cluster, subnet):
    """Where each destination outside the VPC leads."""
    associated = [{"Name": "association.subnet-id", "Values": [subnet]}]
    [table] = cluster.region.ec2.describe_route_tables(Filters=associated)["RouteTables"]
    found = {}
    for route in table["Routes"]:
        destination = route.get("DestinationCidrBlock") or route.get("DestinationIpv6CidrBlock")
        [target] = [value for field, value in route.items() if field.endswith("GatewayId")]
        if destination and target != "local":
            found[destination] = target
    return found


def assert_hardened(cluster, instance):
    options = instance["MetadataOptions"]
    assert (options["HttpTokens"], options["HttpPutResponseHopLimit"]) == ("required", 1)
    volumes = [each["Ebs"]["VolumeId"] for each in instance["BlockDeviceMappings"]]
    [volume] = cluster.region.ec2.describe_volumes(VolumeIds=volumes)["Volumes"]
    assert volume["Encrypted"]


def assert_minimal_policy_permits(sandbox, audit, earlier):
    """Checks the manager's calls after the first `earlier`, which must have built and deleted a VPC."""
    command = [CAPRA, "bootstrap", "iam", "print-policy", "--minimal"]
    policy = json.loads(sandbox.processes.run(command, sandbox.account.environment(USER_KEY)).stdout)
    calls = sandbox.account.all_calls()[earlier:]
    calls = [call for call in calls if call.access_key not in (USER_KEY, INSTANCE_KEY)]
    assert {"CreateVpc", "DeleteVpc"} <= {call.action for call in calls}
    assert [(call.action, lack) for call in calls for lack in audit.lacking(policy, call)] == []


def delete_all(*clusters):
    for cluster in clusters:
        cluster.delete()
    for cluster in clusters:
        cluster.wait("its deletion", cluster.is_gone)


def delete_leaving_nothing(*clusters):
    delete_all(*clusters)
    for cluster in clusters:
        assert cluster.region.inventory() == []
