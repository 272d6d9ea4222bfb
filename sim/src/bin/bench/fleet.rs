//! One run: build a fleet, leave it idle, restart its manager.

use std::num::NonZeroUsize;
use std::time::Duration;

use capra_controllers::Settings;
use capra_controllers::store::ObjectKind;
use capra_plan::model::Kind;
use capra_sim::account::Weather;
use capra_sim::rig::Rig;
use capra_sim::store;
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use crate::{Outcome, usage};

pub const MACHINES_PER_CLUSTER: usize = 25;
const CONTROL_PLANE_MACHINES: usize = 3;
const IDLE: Duration = Duration::from_secs(600);
/// Long enough for the last secrets to go.
const SETTLING: Duration = Duration::from_secs(60);
/// So large a share of AWS's rates that no call waits for its turn.
const UNLIMITED_SHARE: f64 = 1000.0;

/// What one phase cost.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Cost {
    pub aws_calls: u64,
    pub aws_writes: u64,
    pub kubernetes_writes: u64,
    pub simulated_seconds: f64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Figures {
    pub clusters: usize,
    /// Until every machine is ready.
    pub create: Cost,
    pub idle: Cost,
    /// Until a new manager has compared every object with AWS once.
    pub restart: Cost,
    /// These three are of the whole process, simulators included, divided among its fleets.
    pub allocations: usize,
    pub cpu_seconds: f64,
    pub peak_mebibytes: f64,
    /// The bytes that the simulated account and API server hold in the end.
    pub simulators_mebibytes: f64,
}

impl Figures {
    /// An upper bound, since all of the allocator's overhead is left in it.
    pub fn manager_mebibytes(&self) -> f64 {
        self.peak_mebibytes - self.simulators_mebibytes
    }
}

/// The counters at the start of a phase.
struct Meter {
    began: Instant,
    aws: capra_sim::account::Counts,
    kubernetes_writes: u64,
}

impl Meter {
    fn start(rig: &Rig) -> Self {
        Self {
            began: Instant::now(),
            aws: rig.account.counts(),
            kubernetes_writes: rig.server.counts().total_writes(),
        }
    }

    fn read(self, rig: &Rig) -> Cost {
        let now = Self::start(rig);
        let aws_writes = now.aws.writes - self.aws.writes;
        Cost {
            aws_calls: now.aws.reads - self.aws.reads + aws_writes,
            aws_writes,
            kubernetes_writes: now.kubernetes_writes - self.kubernetes_writes,
            simulated_seconds: self.began.elapsed().as_secs_f64(),
        }
    }
}

pub async fn measure(clusters: usize, copies: NonZeroUsize, rate_limits: bool) -> Outcome<Figures> {
    let fleets = try_join_all((0..copies.get()).map(|_| live(clusters, rate_limits))).await?;
    // The copies have one seed, so the first speaks for all.
    let (_, [create, idle, restart]) = fleets[0];
    let share = |total: f64| total / copies.get() as f64;
    Ok(Figures {
        clusters,
        create,
        idle,
        restart,
        simulators_mebibytes: share(usage::heap_mebibytes()),
        allocations: usage::allocations() / copies,
        cpu_seconds: share(usage::cpu_seconds()?),
        peak_mebibytes: share(usage::peak_mebibytes()?),
    })
}

/// Returns the simulators, so that their data can be weighed, and the costs of creating, idling and restarting.
async fn live(clusters: usize, rate_limits: bool) -> Outcome<(Rig, [Cost; 3])> {
    let weather = Weather {
        rate_limits,
        keep_payloads: false,
        ..Weather::default()
    };
    let store = store::Settings {
        keep_events: false,
        compact: true,
        ..store::Settings::default()
    };
    let mut rig = Rig::new(1, weather, store, Settings::default());
    if !rate_limits {
        rig.settings.rate_share = UNLIMITED_SHARE;
    }
    // A larger fleet takes longer to build, so upkeep is counted in the idle phase alone.
    let usual = rig.settings.clone();
    let never = patience(clusters) * 2;
    (rig.settings.sync_period, rig.settings.sweep_period) = (never, never);
    rig.start();
    let create = create(&rig, clusters).await?;
    sleep(SETTLING).await;

    let sync_period = usual.sync_period;
    rig.settings = usual;
    let restart = restart(&mut rig, clusters).await?;
    // No object's first sync comes sooner than this.
    sleep(sync_period / 2).await;
    let meter = Meter::start(&rig);
    sleep(IDLE).await;
    let idle = meter.read(&rig);

    rig.crash().await;
    // Lets the manager's aborted tasks be dropped, which leaves only the simulators on the heap.
    sleep(SETTLING).await;
    let made = [Kind::Vpc, Kind::Instance].map(|kind| rig.account.truth().created(kind));
    if made != [clusters, clusters * MACHINES_PER_CLUSTER].map(|count| count as u64) {
        return Err(format!(
            "{clusters} clusters made {} VPCs and {} instances",
            made[0], made[1]
        )
        .into());
    }
    Ok((rig, [create, idle, restart]))
}

/// Several times what AWS's rate of launches allows.
fn patience(clusters: usize) -> Duration {
    Duration::from_secs(3600 + 60 * clusters as u64)
}

async fn create(rig: &Rig, clusters: usize) -> Outcome<Cost> {
    let meter = Meter::start(rig);
    for index in 0..clusters {
        let cluster = rig
            .cluster(&format!("team-{index}"), &format!("c{index}"))
            .create();
        for number in 0..MACHINES_PER_CLUSTER {
            let machine = rig.machine(&cluster, &format!("c{index}-m{number}"));
            let machine = if number < CONTROL_PLANE_MACHINES {
                machine.control_plane()
            } else {
                machine
            };
            machine.create();
        }
        // Lets the watches drain, as they would between a user's requests.
        sleep(Duration::from_millis(1)).await;
    }
    let (machines, ready) = (clusters * MACHINES_PER_CLUSTER, |rig: &Rig| {
        rig.ready_count(ObjectKind::AWSMachine)
    });
    let waited = rig
        .until(patience(clusters), |rig| ready(rig) == machines)
        .await;
    waited.map_err(|_| format!("only {} of {machines} machines became ready", ready(rig)))?;
    Ok(meter.read(rig))
}

async fn restart(rig: &mut Rig, clusters: usize) -> Outcome<Cost> {
    rig.crash().await;
    let meter = Meter::start(rig);
    rig.start();
    let objects = (clusters * (MACHINES_PER_CLUSTER + 1)) as u64;
    let has_caught_up = |rig: &Rig| {
        let metrics = rig
            .manager()
            .map(|manager| manager.metrics())
            .unwrap_or_default();
        total(&metrics, "capra_reconciles_total{") >= objects
            && total(&metrics, "capra_reconcile_queue_depth{") == 0
    };
    let waited = rig.until(patience(clusters), has_caught_up).await;
    waited.map_err(|_| "the restarted manager never got through every object")?;
    Ok(meter.read(rig))
}

/// The sum of the samples that start so.
fn total(metrics: &str, start: &str) -> u64 {
    let samples = metrics
        .lines()
        .filter_map(|line| line.strip_prefix(start)?.rsplit_once(' '));
    samples
        .filter_map(|(_, value)| value.parse::<u64>().ok())
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use capra_sim::rig::block_on;

    #[test]
    fn copies_of_a_fleet_share_neither_account_nor_calls() {
        let [alone, among_others] = [1, 2].map(|copies| {
            let copies = NonZeroUsize::new(copies).unwrap();
            let figures = block_on(measure(1, copies, false)).unwrap();
            (figures.clusters, figures.create.aws_writes)
        });
        assert!(alone.1 > MACHINES_PER_CLUSTER as u64);
        assert_eq!(among_others, alone);
    }
}
