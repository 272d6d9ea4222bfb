//! A LatticeCluster's part of a report, which its status gives.

use capra_api::capi;
use capra_api::condition::Condition;
use capra_api::hooks::Hook;
use capra_api::lattice::{
    Finding, Host, HostStage, LatticeClusterStatus, Phase, State, ValidationResult,
};
use capra_api::object::ObjectExt;
use capra_plan::core::conditions::{self, READY};
use capra_plan::lattice::status::{
    DEGRADED, INFRASTRUCTURE_READY, MACHINES_UP_TO_DATE, ON_SCHEDULE, SPEC_ACCEPTED,
};
use serde::Deserialize;
use serde_json::Value;

use super::{Item, Mark, Report, is_current};

impl Report {
    /// Whether machines wait for an apply that requests a roll.
    pub fn has_outdated_machines(&self) -> bool {
        (self.conditions.iter()).any(|it| it.name == MACHINES_UP_TO_DATE)
    }

    pub(super) fn add_lattice(&mut self, parent: &Value) {
        self.region = capi::LatticeCluster(parent).region().into();
        let status = LatticeClusterStatus::deserialize(&parent["status"]).ok();
        let Some(status) = status.filter(|it| it.observed_generation != Some(-1)) else {
            self.state = "new".into();
            self.message =
                "Waiting for the manager's first report. If this lasts, check that the manager runs".into();
            return;
        };
        self.version = status.version.clone().unwrap_or_default();
        let phase = status.phase.as_str().to_lowercase();
        self.state = status.state.map_or(phase, |it| it.to_string());
        self.message = status.message.clone().unwrap_or_default();
        (self.percent, self.endpoint) = (status.percent, status.endpoint.clone());
        for check in status
            .validations
            .iter()
            .filter(|it| it.result != ValidationResult::Success)
        {
            let is_past = check.waived || check.result == ValidationResult::Skipped;
            let marks = (
                is_past,
                !is_past && check.result == ValidationResult::Failure,
            );
            let result = if check.waived {
                "waived"
            } else {
                check.result.as_str()
            };
            let details = [
                Some(result),
                Some(check.message.as_str()),
                check.remedy.as_deref(),
            ];
            self.checks.push(Item::new(&check.id, marks, &details));
        }
        if let Some(hosts) = &status.hosts {
            self.hosts = hosts.items.iter().map(host).collect();
            for Host { name, findings, .. } in &hosts.items {
                (self.findings).extend(findings.iter().map(|it| Item::finding(name, it)));
            }
            let done = hosts
                .by_stage
                .get(HostStage::Done.as_str())
                .copied()
                .unwrap_or_default();
            self.sum_up_hosts(
                hosts.total.try_into().unwrap_or_default(),
                done.try_into().unwrap_or_default(),
            );
        }
        for past in status.past_findings.iter().cloned() {
            let finding = Finding {
                id: past.id,
                message: past.message,
                remedy: past.remedy,
            };
            let mut item = Item::finding(&past.host, &finding);
            // Once every machine is ready, its successor has evidently done better.
            if status.phase == Phase::Ready {
                item.mark = Mark::Done;
            }
            self.past_findings.push(item);
        }
        for addon in &status.addons {
            let chart = format!("{} {}", addon.chart, addon.version);
            let details = [Some(chart.as_str()), addon.message.as_deref()];
            self.addons
                .push(Item::new(&addon.name, (addon.ready, false), &details));
        }
        let is_shown = |it: &Condition| {
            [READY, INFRASTRUCTURE_READY].contains(&it.type_.as_str())
                || Hook::ALL.iter().any(|hook| hook.condition() == it.type_)
        };
        let others = status
            .conditions
            .iter()
            .filter(|it| conditions::is_problem(it) && !is_shown(it));
        self.conditions = others.map(|it| Item::of(&it.type_, it)).collect();

        if !is_current(parent) {
            // A deletion raises the generation just as an edit does.
            self.message = match parent.is_deleting() {
                true => "Waiting for the manager to begin the deletion",
                false => "The manager has not seen the latest edit yet",
            }
            .into();
            return;
        }
        let unmet = |type_: &str| {
            conditions::find(&status.conditions, type_).filter(|it| it.status == "False")
        };
        let objection = unmet(SPEC_ACCEPTED);
        let passing = [Some("ValidationPending"), Some("MachinesMoving")];
        let refusal = objection.filter(|it| !passing.contains(&it.reason.as_deref()));
        let is_under_way = matches!(
            status.state,
            Some(
                State::PreparingForInstallation
                    | State::Installing
                    | State::Finalizing
                    | State::Installed
            )
        );
        // The phase stays Ready while an edit of the AWSCluster is under way.
        let network = unmet(INFRASTRUCTURE_READY).map(|it| Item::of("AWSCluster", it));
        let failed_hook = self.hooks.iter().find(|it| it.mark == Mark::Failed);
        let lagging = network.or_else(|| failed_hook.cloned());
        let mut parts = lagging.iter().chain(&self.hosts).chain(&self.addons);
        let behind = parts.find(|it| it.mark != Mark::Done).map(Item::sentence);
        self.ready = status.phase == Phase::Ready && objection.is_none() && behind.is_none();
        let late =
            unmet(ON_SCHEDULE).filter(|_| status.state == Some(State::Installed) && !self.ready);
        self.obstacle = match is_under_way {
            true => refusal.or(late).and_then(|it| it.message.clone()),
            false => Some(self.message.clone()),
        };
        self.is_degraded = unmet(READY).is_some_and(|it| it.reason.as_deref() == Some(DEGRADED));
        if (status.phase == Phase::Ready || self.is_degraded) && !self.ready {
            let broken = lagging.filter(|it| it.mark == Mark::Failed);
            self.obstacle = self.obstacle.take().or(broken.map(|it| it.sentence()));
            self.message = objection
                .and_then(|it| it.message.clone())
                .or(behind)
                .unwrap_or_default();
        }
    }
}

fn host(host: &Host) -> Item {
    let failed = host.stage == HostStage::Failed || host.overdue.is_some();
    let details = [
        Some(host.stage.as_str())
            .filter(|_| !matches!(host.stage, HostStage::Waiting | HostStage::Done)),
        Some(host.pool.as_deref().unwrap_or(host.role.as_str())),
        host.inventory.instance_id.as_deref(),
        host.inventory.instance_type.as_deref(),
        host.inventory.zone.as_deref(),
        host.overdue.as_deref(),
    ];
    Item::new(
        &host.name,
        (host.stage == HostStage::Done, failed),
        &details,
    )
}
