//! When to read the console of a machine that has no Node, and what its status then says.

use std::time::Duration;

use capra_api::condition::Condition;
use capra_api::machine::AWSMachineStatus;

use super::Input;
use super::instance::SLOT;
use crate::aws::{AwsError, Category, Instance, InstanceState, Observed};
use crate::bootstrap::agent::Report;
use crate::core::graph::Level;
use crate::core::ledger::Ledger;
use crate::core::{conditions, remedy};

pub const HOST_CHECKS: &str = "HostChecksPassed";

/// Most machines have a Node by now, and so cost no request.
pub const FIRST_READ: Duration = Duration::from_secs(90);
/// The later reads, in seconds since the boot or the data, whichever came later. The agent stops before the last.
const LATER_READS: [u64; 11] = [110, 150, 210, 300, 420, 600, 900, 1200, 1500, 1800, 2100];
/// The longest pause after a read that gave nothing, so that a mended policy is noticed.
const RETRY: Duration = Duration::from_secs(300);

/// What a read of the console has shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reading {
    Reported(Report),
    Silent,
    /// The machine's user data has no agent, so the console was not read.
    NoAgent,
    /// These two hold a message for the user.
    Denied(String),
    Failed(String),
}

impl Reading {
    pub fn of(console: Result<&[u8], &AwsError>) -> Self {
        match console {
            Ok(text) => Report::parse(text).map_or(Self::Silent, Self::Reported),
            Err(error) => {
                let message = remedy::explain("the host agent's report", error);
                match error.category() {
                    Category::Denied => Self::Denied(message),
                    _ => Self::Failed(message),
                }
            }
        }
    }

    /// When to read again, given that this reading was made `age` after the boot.
    pub fn next(&self, age: Duration) -> Option<Duration> {
        let mut later = LATER_READS.into_iter().map(Duration::from_secs);
        let planned = later.find(|it| *it > age);
        match self {
            Self::Reported(_) | Self::Silent => planned,
            Self::NoAgent => None,
            Self::Denied(_) => Some(age + RETRY),
            Self::Failed(_) => planned.or(Some(age + RETRY)),
        }
    }

    fn condition(&self) -> Condition {
        let unknown = |reason, message: &str| Condition {
            status: "Unknown".into(),
            ..conditions::new(HOST_CHECKS, false, reason, message)
        };
        let report = match self {
            Self::Reported(report) => report,
            Self::Silent => return unknown("Pending", SILENT),
            Self::NoAgent => return unknown("Skipped", NO_AGENT),
            Self::Denied(message) => return unknown("Skipped", message),
            Self::Failed(message) => return unknown(conditions::READ_FAILED, message),
        };
        if let Some(reason) = report.reason() {
            let findings = report.status().findings.into_iter();
            let each = findings.map(|it| format!("{}: {}. {}", it.id, it.message, it.remedy));
            let message = conditions::list(each, "; ");
            return conditions::at_level(HOST_CHECKS, Level::Problem, reason, &message);
        }
        match report.pending().join(", ").as_str() {
            "" => conditions::new(HOST_CHECKS, true, "", ""),
            checks => unknown(
                "Pending",
                &format!("no check has failed, and these have not ended: {checks}"),
            ),
        }
    }
}

const SILENT: &str = "the host agent has not reported on the console. The image may not have reached cloud-init, or may lack \
                      systemd or Python 3. On an instance type without Nitro, EC2 shows a console several minutes late";
const NO_AGENT: &str = "the machine has no host agent, which only a launch with cloud-init data in a secret store brings. \
                        `capra gather` fetches the console output";

/// The machine's instance, if it runs and should have a Node that it lacks.
pub fn unjoined<'a>(input: &Input, ledger: &'a Ledger, observed: &Observed) -> Option<&'a String> {
    let is_running = |id: &&String| {
        let instance = observed.get::<Instance>(id);
        instance.is_some_and(|it| it.state == InstanceState::Running)
    };
    let is_awaited =
        !input.machine.has_node && !input.machine.deleting && ledger.awaited_prefix.is_none();
    ledger.id(SLOT).filter(|_| is_awaited).filter(is_running)
}

/// A report stays until there is a later one or a Node, since it explains a machine that is being replaced.
pub fn show(status: &mut AWSMachineStatus, has_node: bool, reading: Option<&Reading>) {
    if has_node {
        status.conditions.retain(|it| it.type_ != HOST_CHECKS);
        if let Some(report) = &mut status.host_report {
            report.findings.clear();
        }
        return;
    }
    let Some(reading) = reading else {
        return;
    };
    match reading {
        Reading::Reported(report) => status.host_report = Some(Box::new(report.status())),
        _ if status.host_report.is_some() => return,
        _ => {}
    }
    conditions::set(&mut status.conditions, reading.condition());
}
