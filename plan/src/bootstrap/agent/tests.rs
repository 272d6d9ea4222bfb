use std::process::Command;

use proptest::prelude::*;
use sha2::{Digest, Sha256};

use super::findings::{CHECKS, OTHER};
use super::*;
use crate::bootstrap::user_data::{LIMIT, stub, stub_with_agent};

const RESTART: &str = "systemctl restart cloud-init";
const SCRIPT: &str = include_str!("agent.py");

fn parsed(results: &[(&str, &str, u32)]) -> Report {
    let lines = results.iter().map(|(id, word, it)| line(id, word, *it));
    Report::parse(Vec::from_iter(lines).join("\r\n").as_bytes()).unwrap()
}

fn ids(report: &Report) -> Vec<String> {
    Vec::from_iter(report.status().findings.into_iter().map(|it| it.id))
}

fn proxy(no_proxy: &str) -> IgnitionProxy {
    IgnitionProxy {
        http_proxy: None,
        https_proxy: Some("http://proxy.example:3128".into()),
        no_proxy: vec![no_proxy.into()],
    }
}

/// Runs the boothook twice in a folder of its own, with this in place of `systemd-run`, and then `after`.
fn boot(hook: &str, systemd_run: &str, after: &str) -> String {
    let harness = r#"root=$(mktemp -d) && cd "$root" && mkdir etc run || exit
        trap 'rm -rf "$root"' EXIT
        timeout() { shift && eval "$SYSTEMD_RUN"; }
        export -f timeout
        bash -c "$HOOK" && bash -c "$HOOK" && eval "$AFTER""#;
    let hook = hook.replace("=/run/", "=run/").replace(" /etc/", " etc/");
    let output = Command::new("bash")
        .args(["-c", harness])
        .envs([
            ("HOOK", &*hook),
            ("SYSTEMD_RUN", systemd_run),
            ("AFTER", after),
        ])
        .output()
        .unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_user_data_of_a_launch_in_doubt_never_changes() {
    let digest = |text: String| {
        let digest = Sha256::digest(text);
        String::from_iter(digest.iter().take(8).map(|byte| format!("{byte:02x}")))
    };
    let without = stub("us-west-2", "prefix", Some(2), None, None);
    let with = stub_with_agent("us-west-2", "prefix", Some(2), None, None).unwrap();
    assert_eq!(
        (digest(without), VERSION, digest(with)),
        ("013457cd2b8c378f".into(), 1, "8c4f7ab3aecff7a5".into()),
        "a changed script needs a new version, beside the old one"
    );
    assert_eq!(
        digest(stub("us-west-2", "prefix", None, None, None)),
        "80e502db678799a2"
    );
}

#[test]
fn the_agent_comes_first_and_gives_way_to_a_long_proxy_list() {
    let with = |size| {
        let proxy = proxy(&"a".repeat(size));
        stub_with_agent("us-west-2", "prefix", Some(2), None, Some(&proxy))
    };
    let stub = with(800).unwrap();
    assert!(stub.len() <= LIMIT && stub.is_ascii());
    assert!(stub.find("systemd-run").unwrap() < stub.find("read_chunk").unwrap());
    assert_eq!(stub.matches(RESTART).count(), 1);
    assert_eq!(with(1200), None);
}

#[test]
fn the_boothook_starts_the_agent_once_and_succeeds_even_if_that_fails() {
    let hook = boothook("us-west-2", SecretsBackend::SecretsManager, None, None);
    // As image-builder's data source rewrites a boothook that has no restart.
    let hook = format!("{}#\n", hook.trim_end());
    let log = boot(
        &hook,
        "echo $1 $2 >>calls; false",
        "cat calls run/*/agent.py",
    );
    assert_eq!(log, format!("systemd-run --no-block\n{SCRIPT}"));
}

#[test]
fn a_machine_that_has_its_data_starts_no_agent() {
    let hook = boothook("us-west-2", SecretsBackend::SecretsManager, None, None);
    let hook = format!("touch etc/secret-userdata.txt\n{hook}");
    assert_eq!(boot(&hook, "touch run/started", "ls run"), "");
}

#[test]
fn settings_stay_text() {
    let awkward = "it's \"$(echo x)\"\nEND\n@AGENT@\n";
    let backend = SecretsBackend::SsmParameterStore;
    let hook = boothook("cn-north-1", backend, Some(awkward), Some(&proxy(awkward)));
    let settings: serde_json::Value =
        serde_json::from_str(&boot(&hook, "true", "cat run/*/settings.json")).unwrap();
    let environment = json!({"https_proxy": "http://proxy.example:3128", "no_proxy": format!("{awkward},169.254.169.254")});
    assert_eq!(
        settings,
        json!({"endpoint": awkward, "environment": environment, "store": "https://ssm.cn-north-1.amazonaws.com.cn"})
    );
}

#[test]
fn the_script_has_every_check_and_result_that_is_explained() {
    for check in CHECKS {
        assert!(
            SCRIPT.contains(&format!("\"{}\"", check.id)),
            "{}",
            check.id
        );
        let results = check.faults.iter().flat_map(|it| it.results);
        // kubeadm names its own phases.
        for result in results.filter(|it| check.id != "kubeadm" && **it != OTHER) {
            assert!(SCRIPT.contains(&format!("\"{result}\"")), "{result}");
        }
    }
}

#[test]
fn a_line_survives_timestamps_and_a_prompt_but_not_another_writer() {
    let reason = |text: &str| Report::parse(text.as_bytes())?.reason();
    for text in [
        "capra-agent 1 dns no-answer 0 a97bfdc7",
        "host login: capra-agent 1 dns no-ans[2026-01-01T00:00:00.000000]wer 0 a97bfdc7\r\n",
        "capra-agent 1 dns no-answer 0 a97bfdc7[  12.5] eth0: link is up",
    ] {
        assert_eq!(reason(text), Some("DNSFailed"), "{text}");
    }
    for text in [
        "capra-agent 1 dns no-answer 1 a97bfdc7",
        "capra-agent 1 dns no-answer 0",
        "capra-agent 2 dns no-answer 0 a97bfdc7",
    ] {
        assert_eq!(reason(text), None, "{text}");
    }
}

#[test]
fn the_latest_result_counts_and_numbers_are_kept() {
    let report = parsed(&[
        ("dns", "no-answer", 0),
        ("dns", "ok", 0),
        ("clock", "skewed", 700),
        ("registry", "pending", 0),
        ("cpus", "ok", 4),
        ("memory", "ok", 0),
    ]);
    let status = report.status();
    assert_eq!(ids(&report), ["clock"]);
    assert!(status.findings[0].message.contains("by 700 seconds"));
    assert_eq!((status.cpus, status.memory_mib), (Some(4), None));
    assert!(report.pending().contains(&"registry") && !report.pending().contains(&"dns"));
}

#[test]
fn a_consequence_is_no_finding() {
    let report = parsed(&[
        ("cloud-init", "failed", 1),
        ("bootstrap-data", "unread", 0),
        ("instance-profile", "missing", 0),
        ("route", "unreachable", 0),
        ("dns", "no-answer", 0),
    ]);
    assert_eq!(ids(&report), ["dns", "instance-profile"]);
}

proptest! {
    #[test]
    fn no_text_of_a_console_reaches_a_report(secret in "[a-z]{20}", noise: Vec<u8>) {
        let forged = [line("kubeadm", &secret, 1), line("dns", &secret, 1), line(&secret, "ok", 1)];
        let console = [noise, format!("\n{secret}\n{}", forged.join("\n")).into_bytes()].concat();
        let report = Report::parse(&console).unwrap();
        prop_assert_eq!(ids(&report), ["kubeadm"]);
        let shown = format!("{report:?} {:?}", report.status());
        prop_assert!(!shown.contains(&secret));
    }
}
