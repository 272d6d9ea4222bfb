use capra_controllers::store::Key;
use capra_ops::status::Report;

use super::*;

fn lattice(status: Value) -> Report {
    let mut parent = json!({"metadata": {"generation": 2}, "status": {"observedGeneration": 2, "phase": "Ready", "state": "installed"}});
    for (key, value) in status.as_object().into_iter().flatten() {
        parent["status"][key] = value.clone();
    }
    let subject = Subject {
        key: Key::new("capi-demo", "demo"),
        lattice: Some(parent),
        cluster: None,
    };
    Report::of(&subject, &[])
}

#[test]
fn a_wait_ends_when_all_is_rolled_out_or_cannot_be() {
    let spec = |reason: &str| json!({"conditions": [{"type": "SpecAccepted", "status": "False", "reason": reason, "message": "why"}]});
    let network = |severity: &str| json!({"conditions": [{"type": "InfrastructureReady", "status": "False", "severity": severity, "message": "why"}]});
    let unsynced =
        json!({"addons": [{"name": "gitops", "chart": "c", "version": "1", "ready": false}]});
    for (status, ready, obstacle) in [
        (json!({}), true, None),
        (json!({"observedGeneration": 1}), false, None),
        (
            json!({"observedGeneration": 1, "state": "error", "message": "old"}),
            false,
            None,
        ),
        (json!({"phase": "Provisioning"}), false, None),
        (unsynced, false, None),
        (network("Info"), false, None),
        (network("Error"), false, Some("AWSCluster: why")),
        (spec("ValidationPending"), false, None),
        (spec("ValidationFailed"), false, Some("why")),
        (
            json!({"phase": "Pending", "state": "insufficient", "message": "why"}),
            false,
            Some("why"),
        ),
        (
            json!({"phase": "Moved", "state": null, "message": "why"}),
            false,
            Some("why"),
        ),
    ] {
        let report = lattice(status.clone());
        assert_eq!(
            (report.ready, report.obstacle.as_deref()),
            (ready, obstacle),
            "{status}"
        );
    }
}

#[test]
fn a_deletion_that_the_manager_has_not_seen_is_not_called_an_edit() {
    let metadata = json!({"generation": 3, "deletionTimestamp": "2026-01-01T00:00:00Z"});
    let status = json!({"observedGeneration": 2, "phase": "Ready", "state": "installed"});
    let subject = Subject {
        key: Key::new("capi-demo", "demo"),
        lattice: Some(json!({"metadata": metadata, "status": status})),
        cluster: None,
    };
    assert_eq!(
        Report::of(&subject, &[]).message,
        "Waiting for the manager to begin the deletion"
    );
}

#[test]
fn a_plain_cluster_is_not_ready_while_an_old_machine_is_left() {
    let cluster = json!({"status": {"initialization": {"infrastructureProvisioned": true}}});
    let subject = Subject {
        key: Key::new("team", "demo"),
        lattice: None,
        cluster: Some(cluster),
    };
    let network = json!({"kind": "AWSCluster", "status": {"conditions": [{"type": "Ready", "status": "True"}]}});
    for (replicas, ready) in [(2, true), (3, false)] {
        let status = json!({"replicas": replicas, "readyReplicas": 2, "upToDateReplicas": 2});
        let workers =
            json!({"kind": "MachineDeployment", "spec": {"replicas": 2}, "status": status});
        assert_eq!(
            Report::of(&subject, &[network.clone(), workers]).ready,
            ready
        );
    }
}

#[test]
fn a_message_cannot_steer_the_terminal_or_forge_a_line() {
    let host = json!({"name": "a", "role": "worker", "stage": "joined", "overdue": "x\u{1b}[2J\ndemo: installed"});
    let report = lattice(json!({"percent": 50, "hosts": {"total": 60, "items": [host]}}));
    for lines in [screen::plain(&report), screen::tree(&report)] {
        assert!(
            lines
                .iter()
                .all(|it| !it.contains("\u{1b}[2J") && !it.contains('\n')),
            "{lines:?}"
        );
        assert!(
            lines.iter().any(|it| it.contains("and 59 more")),
            "{lines:?}"
        );
    }
    let fitted = screen::fitted(screen::tree(&report), (4, 21));
    assert_eq!(fitted.len(), 3);
    assert!(
        fitted
            .iter()
            .all(|it| console::measure_text_width(it) <= 20)
    );
}

#[test]
fn findings_are_shown_with_their_remedies_and_end_no_wait() {
    let finding = json!({"id": "dns", "message": "no answer", "remedy": "Mend it"});
    let mut past = finding.clone();
    past["host"] = json!("old");
    let host =
        json!({"name": "new", "role": "worker", "stage": "configuring", "findings": [finding]});
    let report = lattice(json!({
        "phase": "Provisioning", "state": "installing",
        "hosts": {"total": 1, "items": [host]}, "pastFindings": [past],
    }));
    let lines = screen::plain(&report);
    for expected in [
        "demo: findings: new: failed: dns: no answer. Mend it",
        "demo: past findings: old: failed: dns: no answer. Mend it",
    ] {
        assert!(lines.iter().any(|it| it == expected), "{lines:#?}");
    }
    assert!(report.with_blockers().contains("new: dns: no answer"));
    assert_eq!(report.obstacle, None);
}
