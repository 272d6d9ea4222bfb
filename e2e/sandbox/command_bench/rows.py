"""What is timed. A word in braces stands for a value that the row's scenario gives."""

import json
from dataclasses import dataclass

import yaml

from sandbox.command_bench.inputs import varied_cluster
from sandbox.kube import Object

PAGE, REST = "/api/capra/v1", "/api/assisted-install/v2"
DRAFT = {"yaml": yaml.safe_dump(varied_cluster("draft"))}
NEW_CLUSTER = {"yaml": DRAFT["yaml"].replace("name: draft", "name: {unused}")}
CONFIRMATION = {"confirm": "{name}", "uid": "{id}"}
IMAGE = "--os ubuntu-24.04 --kubernetes-version v1.34.3"


@dataclass(frozen=True)
class Command:
    words: str
    # False if a second run would find the work done.
    is_repeatable: bool = True


@dataclass(frozen=True)
class Route:
    path: str
    method: str = "GET"
    body: Object | str | None = None
    is_repeatable: bool = True
    # The name under which later rows find the ID of the first item in the reply.
    gives: str | None = None


def change(method: str, path: str, body: Object | str | None = None) -> Route:
    return Route(path, method, body, is_repeatable=False)


type Row = Command | Route

SIZES = {
    "files": (30, 300),
    "machines": (8, 80),
    "planned machines": (8, 80),
    "masters": (3, 30),
    "clusters": (20, 200),
}

# Within a scenario, the rows that change something come last.
ROWS: dict[str, dict[str, Row]] = {
    "files": {
        "check": Command("check -f {folder}"),
        "plan": Command("plan -f {folder}"),
        "render": Command("render -f {folder}"),
        "apply": Command("apply -f {folder}", is_repeatable=False),
    },
    "machines": {
        "check-installed": Command("check -f {file}"),
        "plan-installed": Command("plan -f {file}"),
        "status-one": Command("status {name}"),
        "kubeconfig": Command("kubeconfig {name}"),
        "gather": Command("gather {name} --archive {name}.tar.gz", is_repeatable=False),
        "resource-list": Command("resource list --cluster-name {name}"),
        "init": Command("init --dry-run --clusterctl-config {clusterctl}"),
        "iam-stack": Command("bootstrap iam create-cloudformation-stack"),
        "page-cluster": Route(PAGE + "/clusters/{name}"),
        "page-manifest": Route(PAGE + "/clusters/{name}/manifest"),
        "page-kubeconfig": Route(PAGE + "/clusters/{name}/kubeconfig"),
        "page-watch-cluster": Route(PAGE + "/watch/clusters/{name}"),
        "page-plan-edit": Route(
            PAGE + "/clusters/{name}/plan", "POST", {"patch": {"environment": "staging"}}
        ),
        "page-removal": Route(PAGE + "/clusters/{name}/removal"),
        "rest-hosts": Route(REST + "/clusters/{id}/hosts", gives="host"),
        "rest-infra-envs": Route(REST + "/infra-envs?cluster_id={id}", gives="env"),
        "rest-infra-env": Route(REST + "/infra-envs/{env}"),
        "rest-infra-env-hosts": Route(REST + "/infra-envs/{env}/hosts"),
        "rest-host": Route(REST + "/infra-envs/{env}/hosts/{host}"),
        "rest-install-config": Route(REST + "/clusters/{id}/install-config"),
        "rest-waivers": Route(REST + "/clusters/{id}/ignored-validations"),
        "rest-requirements": Route(REST + "/clusters/{id}/preflight-requirements"),
        "rest-kubeconfig": Route(REST + "/clusters/{id}/downloads/credentials?file_name=kubeconfig"),
        "rest-events": Route(REST + "/events?cluster_id={id}"),
        "rest-logs": Route(REST + "/clusters/{id}/logs"),
        "rest-edit-infra-env": change("PATCH", REST + "/infra-envs/{env}", {}),
        "rest-delete-infra-env": change("DELETE", REST + "/infra-envs/{env}"),
        "rest-create-infra-env": change("POST", REST + "/infra-envs", {"name": "env", "cluster_id": "{id}"}),
        "apply-installed": Command("apply -f {file}"),
        "destroy": Command("destroy {name} --confirm {name}", is_repeatable=False),
    },
    "planned machines": {
        "page-edit": change(
            "PATCH", PAGE + "/clusters/{name}", {"patch": {"environment": "staging"}, "generation": 1}
        ),
        "page-install": change("POST", PAGE + "/clusters/{name}/install", {}),
        "page-cancel": change("POST", PAGE + "/clusters/{name}/cancel", CONFIRMATION),
        "page-reset": change("POST", PAGE + "/clusters/{name}/reset", {}),
        "page-destroy": change("POST", PAGE + "/clusters/{name}/destroy", CONFIRMATION),
        "rest-edit": change("PATCH", REST + "/clusters/{other_id}", {"service_network_cidr": "10.96.0.0/16"}),
        "rest-edit-install-config": change(
            "PATCH", REST + "/clusters/{other_id}/install-config", json.dumps({"publish": "Internal"})
        ),
        "rest-waive": change(
            "PUT",
            REST + "/clusters/{other_id}/ignored-validations",
            {"host-validation-ids": '["has-memory-for-role"]'},
        ),
        "rest-install": change("POST", REST + "/clusters/{other_id}/actions/install"),
        "rest-cancel": change("POST", REST + "/clusters/{other_id}/actions/cancel"),
        "rest-reset": change("POST", REST + "/clusters/{other_id}/actions/reset"),
        "rest-delete": change("DELETE", REST + "/clusters/{other_id}"),
    },
    "masters": {
        "hook": Command("hook pre-provision --dir {assets}", is_repeatable=False),
        "install": Command("install --dir {assets}", is_repeatable=False),
        "hand-over": Command("hand-over {name}", is_repeatable=False),
    },
    "clusters": {
        "status": Command("status"),
        "status-in-fleet": Command("status {name}"),
        "orphans": Command("orphans"),
        "contract-status": Command("contract status"),
        "new": Command("new draft"),
        "ami-list": Command("ami list"),
        "ami-copy": Command(f"ami copy {IMAGE}", is_repeatable=False),
        "repository": Command("repository {unused} --image registry.test/capra:v3.0.0", is_repeatable=False),
        "print-credentials": Command("controller print-credentials"),
        "page-list": Route(PAGE + "/clusters"),
        "page-watch-list": Route(PAGE + "/watch/clusters"),
        "page-cluster-in-fleet": Route(PAGE + "/clusters/{name}"),
        "page-check": Route(PAGE + "/check", "POST", DRAFT),
        "page-plan": Route(PAGE + "/plan", "POST", DRAFT),
        "page-convert": Route(PAGE + "/convert", "POST", DRAFT),
        "rest-list": Route(REST + "/clusters"),
        "rest-list-with-hosts": Route(REST + "/clusters?with_hosts=true"),
        "rest-cluster": Route(REST + "/clusters/{id}"),
        "rest-all-infra-envs": Route(REST + "/infra-envs"),
        "rest-versions": Route(REST + "/openshift-versions"),
        "page-create": change("POST", PAGE + "/clusters", NEW_CLUSTER),
        "rest-create": change(
            "POST", REST + "/clusters", {"name": "{unused}-rest", "openshift_version": "1.34"}
        ),
        "contract-revert": Command("contract revert", is_repeatable=False),
        "gc-enable": Command("gc enable --cluster-name {name} --namespace capi-{name}"),
        "orphans-delete": Command("orphans --delete {orphan} --confirm {orphan}", is_repeatable=False),
    },
}
