"""Files as people save them, through `capra check`."""

import json

import pytest
import yaml
from checking import EXAMPLE, Checker, edited, with_aws

from sandbox.paths import CAPRA

OBJECT = yaml.safe_load(EXAMPLE)
FORMS = {
    "crlf": EXAMPLE.replace("\n", "\r\n"),
    "byte-order mark": "\ufeff" + EXAMPLE,
    "empty documents": f"---\n# nothing\n---\n{EXAMPLE}---\n",
    "anchors": edited(("sshKeyName: demo", "<<: &shared {sshKeyName: demo}")),
    "json": json.dumps(OBJECT, indent="\t"),
    "list": yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [OBJECT]}),
    "unquoted version": edited(('"1.32.0"', "1.32.0")),
    "version with v": edited(('"1.32.0"', "v1.32.0")),
}
BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
REFUSED = {
    "unquoted 1.30": (edited(('"1.32.0"', "1.30")), 'YAML reads 1.30 as 1.3; write "1.30"'),
    "leading zero": (edited(with_aws("account: {id: 012345678901}")), 'write "012345678901"'),
    "misspelt": (edited(("  name:", "  nmae:")), "f.yaml:8: metadata.nmae: there is no such field"),
    "key twice": (EXAMPLE + "    workers: 6\n", '"workers" is given twice'),
    "object twice": (f"{EXAMPLE}---\n{EXAMPLE}", "already defined at"),
    "other provider": (edited(("      aws:", "      proxmox:")), "the provider proxmox is not supported"),
    "empty": ("", "there is no object"),
    "large": (EXAMPLE + "#" * 2**22, "limit of 4 MiB"),
    "deep": ("[" * 100_000, "limit of 64 levels"),
    "alias bomb": (BOMB, "values from aliases"),
}
MANIFESTS = """\
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: plain}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSCluster
metadata: {name: plain}
spec:
  regoin: us-west-2
  bastion: {allowedCIDRBlocks: [everyone]}
"""


@pytest.fixture(scope="module")
def check(sandbox):
    return Checker.prepare(sandbox)


@pytest.fixture(scope="module")
def clean(check):
    report = check.report(EXAMPLE)
    assert report["passed"]
    return report


@pytest.mark.parametrize("form", FORMS)
def test_a_file_reads_as_the_clean_one_on_standard_input_does(check, clean, form, tmp_path):
    (tmp_path / "f.yaml").write_bytes(FORMS[form].encode())
    assert json.loads(check.run("-f", str(tmp_path / "f.yaml"), "-o", "json").stdout) == clean


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_names_its_cause(check, case, tmp_path):
    text, words = REFUSED[case]
    (tmp_path / "f.yaml").write_text(text)
    result = check.run("-f", str(tmp_path / "f.yaml"))
    assert result.returncode == 1
    assert words in result.stdout + result.stderr


def test_a_folder_and_plain_manifests_get_admissions_checks(check, tmp_path):
    (tmp_path / "plain.yml").write_text(MANIFESTS)
    (tmp_path / "README.md").write_text(": [")
    report = check.report(EXAMPLE, "-f", str(tmp_path))
    assert report["objects"] == 3
    assert [(each["line"], each["field"]) for each in report["findings"]] == [
        (9, "spec.regoin"),
        (10, "spec.bastion.allowedCIDRBlocks[0]"),
    ]


@pytest.mark.parametrize("command", ["check", "plan"])
def test_a_large_folder_shows_progress_beside_the_result(check, command, tmp_path):
    for number in range(20):
        (tmp_path / f"{number}.yaml").write_text(edited(("name: checked", f"name: team-{number}")))
    words = [str(CAPRA), command, "-f", str(tmp_path), "-o", "json"]
    result = check.sandbox.processes.run(words, check.environment)
    assert f"{command}: 0 of 20 clusters done" in result.stderr
    assert "team-19" in str(json.loads(result.stdout))


def test_a_missing_file_is_a_wrong_call(check):
    result = check.run("-f", "absent.yaml")
    assert (result.returncode, "absent.yaml" in result.stderr) == (2, True)


def test_a_files_text_cannot_steer_the_terminal(check):
    result = check.run("-f", "-", stdin=edited(with_aws(r'"\e[2J\nNo finding": 1')))
    assert "\x1b" not in result.stdout
    assert r"\u{1b}[2J\nNo finding: there is no such field" in result.stdout
