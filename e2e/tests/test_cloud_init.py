"""The user data of real launches, under the real cloud-init and AWS CLI."""

import os
import re
import secrets

import lookups
import pytest

from sandbox.guest import Guest
from sandbox.paths import CLOUD_INIT
from sandbox.workload import apply_infrastructure, apply_machine

pytestmark = pytest.mark.skipif(
    not CLOUD_INIT.exists() and os.environ.get("CI") != "true",
    reason="e2e/install found no apt-get to fetch cloud-init with",
)

# What each backend keeps its chunks in.
BACKENDS = {"secrets-manager": "secret", "ssm-parameter-store": "parameter"}
# It does not compress, so the data takes several chunks.
BALLAST = secrets.token_hex(10_000)
# A template, as kubeadm's bootstrap data is.
PAYLOAD = f"""## template: jinja
#cloud-config
write_files:
  - {{path: /payload/ballast, content: "{BALLAST}", append: true}}
runcmd:
  - echo {{{{ ds.meta_data.local_hostname }}}} >>/payload/runs
"""


@pytest.fixture(scope="module")
def cluster(sandbox):
    applied = apply_infrastructure(sandbox, "cloud-init", "us-west-1")
    for backend in BACKENDS:
        apply_machine(applied, backend, data=PAYLOAD, cloudInit={"secureSecretsBackend": backend})
    yield applied
    lookups.delete_leaving_nothing(applied)


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_payload_runs_once_though_the_first_read_fails(cluster, backend, tmp_path):
    """CAPA 4745 and 5115."""

    def chunks():
        return [each for each in cluster.region.inventory() if each.kind == BACKENDS[backend]]

    user_data = lookups.user_data(cluster, lookups.launched(cluster, backend))
    assert len(chunks()) > 1
    guest = Guest(cluster.sandbox, tmp_path, "first-node", user_data)

    console = guest.boot(failing_requests=1)

    assert "cloud-init is restarted" in console
    assert (guest.root / "payload/runs").read_text() == "first-node\n"
    assert chunks() == []
    assert set(re.findall(r"Seeing if we can get any data from .*\.(\w+)'", console)) == {"DataSourceNoCloud"}

    assert "cloud-init is restarted" not in guest.boot()
    assert (guest.root / "payload/runs").read_text() == "first-node\n"
    assert (guest.root / "payload/ballast").read_text() == BALLAST
