"""The main job, with nothing played on the machines: install, serve, replace, upgrade and delete."""

import time
from contextlib import closing, suppress
from functools import partial
from http.client import HTTPConnection, HTTPException

import yaml
from clusters import control_planes, delete, is_settled, kubectl, listed, machines, new_cluster

from sandbox.kube import holds
from sandbox.permissions.roles import unpermitted
from sandbox.processes import SandboxError
from sandbox.workload import CONTROL_PLANE_LABEL

VERSION, NEXT_VERSION = "v1.33.4", "v1.34.3"
WORKERS = 2
MACHINES = 3 + WORKERS
# One pod, which answers with its node's name. So a request that arrives at any other node crosses flannel.
WEB = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: busybox:stable
          command: [sh, -c, 'mkdir /web && printf $NODE >/web/index.html && exec httpd -f -p 8080 -h /web']
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
---
apiVersion: v1
kind: Service
metadata:
  name: web
  annotations: {service.beta.kubernetes.io/aws-load-balancer-type: nlb}
spec:
  type: LoadBalancer
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080}]
"""


def answer_from_outside(running):
    """What a client on the internet gets from the name in the Service's status."""
    for service in listed(running, "services", "--field-selector=metadata.name=web"):
        for ingress in service["status"]["loadBalancer"].get("ingress", []):
            if address := running.vpc.resolve(ingress["hostname"]):
                with suppress(OSError, HTTPException), closing(HTTPConnection(address)) as connection:
                    connection.sock = running.vpc.internet.connect((address, 80), 5)
                    connection.request("GET", "/")
                    return connection.getresponse().read().decode()
    return None


def answer_from_inside(running):
    """It takes the kubelet's serving certificate, CoreDNS and kube-proxy."""
    with suppress(SandboxError):
        url = "http://web.default.svc.cluster.local"
        return running.kubectl("exec", "deployment/web", "--", "wget", "-q", "-T", "5", "-O-", url)
    return None


def require_a_worker_to_serve(cluster, running):
    workers = machines(cluster, f"!{CONTROL_PLANE_LABEL}")
    node = cluster.wait(
        "an answer through the Service's load balancer", partial(answer_from_outside, running)
    )
    assert node in [each["status"]["nodeRef"]["name"] for each in workers]
    assert cluster.wait("an answer through the Service's name", partial(answer_from_inside, running)) == node


def test_a_new_cluster_serves_outlives_a_control_plane_upgrades_and_leaves_nothing(sandbox):
    started = time.monotonic()

    def reached(step):
        print(f"\n{time.monotonic() - started:4.0f} s: {step}", end="", flush=True)
        assert running.denied() == set()
        assert running.unrouted() == set()

    with new_cluster(sandbox, "main", "us-west-2", {"workers": WORKERS}) as (cluster, running):
        cluster.wait("its installation", cluster.is_installed)
        reached("installed")
        cluster.wait("every machine", partial(is_settled, cluster, MACHINES, VERSION))
        assert [holds(node, "Ready") for node in listed(running, "nodes")] == [True] * MACHINES
        # Both standbys were taken over, so no instance was launched in vain.
        launched = cluster.region.ec2.describe_instances()["Reservations"]
        assert sum(len(it["Instances"]) for it in launched) == MACHINES

        kubectl(running, "apply", "--filename=-", stdin=WEB)
        require_a_worker_to_serve(cluster, running)
        reached("a pod has answered")

        first = min(control_planes(cluster), key=lambda each: each["metadata"]["creationTimestamp"])
        sandbox.kube.delete("Machine", first["metadata"]["name"], cluster.namespace)
        cluster.wait("a replacement", partial(is_settled, cluster, MACHINES, VERSION))
        assert first["spec"]["providerID"].rpartition("/")[2] not in running.nodes
        assert len(control_planes(cluster)) == 3
        reached("the first control plane is replaced")

        sandbox.kube.patch(
            "LatticeCluster", cluster.name, {"spec": {"provider": {"kubernetes": {"version": "1.34"}}}}
        )
        cluster.wait("the upgrade", partial(is_settled, cluster, MACHINES, NEXT_VERSION), seconds=1800)
        server = yaml.safe_load(kubectl(running, "version", "--output=yaml"))["serverVersion"]
        assert server["gitVersion"] == NEXT_VERSION
        require_a_worker_to_serve(cluster, running)
        reached("upgraded")

        delete(cluster)
        cluster.wait("the last node's end", lambda: not running.nodes)
        reached("deleted")
    assert cluster.region.inventory() == []
    assert cluster.region.ec2.describe_images(Owners=["self"])["Images"] == []
    assert unpermitted(sandbox.account, cluster.region_name) == set()
