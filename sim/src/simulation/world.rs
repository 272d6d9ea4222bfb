//! Everything that takes part in one simulation, and the order of its phases.

mod drain;
mod eks;
mod mishaps;
mod quiet;
mod storm;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use capra_api::{hooks, keys};
use capra_controllers::store::{Key, ObjectKind};
use capra_plan::aws::*;
use parking_lot::Mutex;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tokio::time::{Instant, sleep};

use super::expectations::{self, expect};
use super::faults::Faults;
use super::hooked;
use super::journal::Journal;
use super::managed::Managed;
use super::meddling::Meddler;
use super::referee::{Referee, stored_data};
use super::scenario::{self, pick};
use super::strays::{Straggler, add_bystanders};
use super::tenant::Tenant;
use crate::account::Span;
use crate::rig::Rig;
use crate::store::Verdict;

/// Long enough for drift to be found, for NAT gateways to fail in turn, and for a cluster to be
/// built after an older one of the same name has been deleted.
const SETTLING: Duration = Duration::from_secs(3600);
const BETWEEN_LOOKS: Duration = Duration::from_secs(20);
const CLUSTER: &str = "alpha";
/// One seed in this many has a cluster on EKS in place of the usual ones.
const EKS_SEEDS: u64 = 6;

pub(super) struct World {
    pub rig: Rig,
    pub journal: Arc<Journal>,
    pub faults: Arc<Mutex<Faults>>,
    referee: Arc<Mutex<Referee>>,
    meddler: Meddler,
    /// Someone puts objects into each of these as soon as it is made.
    spare_buckets: Arc<Mutex<BTreeSet<String>>>,
    /// Oldest first.
    tenants: Vec<Tenant>,
    is_on_eks: bool,
    managed: Option<Managed>,
    rng: SmallRng,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut rng = SmallRng::seed_from_u64(seed);
        let (fault_profile, api_server, manager) = (
            scenario::fault_profile(&mut rng),
            scenario::api_server(&mut rng),
            scenario::manager(&mut rng),
        );
        let (journal, watch_delay) = (Arc::new(Journal::new()), api_server.watch_delay);
        journal.note(
            "seed",
            format_args!("{seed}: {fault_profile:?} {api_server:?} {manager:?}"),
        );
        let rig = Rig::new(rng.random(), fault_profile, api_server, manager);
        let referee = Referee::new(
            rig.account.truth(),
            rig.store.clone(),
            journal.clone(),
            watch_delay,
        );
        let mut world = Self {
            faults: Arc::new(Mutex::new(Faults::new(rng.random(), journal.clone()))),
            referee: Arc::new(Mutex::new(referee)),
            meddler: Meddler::new(&rig.account, SmallRng::seed_from_u64(rng.random())),
            spare_buckets: Arc::default(),
            tenants: Vec::new(),
            is_on_eks: seed % EKS_SEEDS == EKS_SEEDS - 1,
            managed: None,
            rig,
            journal,
            rng,
        };
        world.set_hooks();
        world
    }

    fn set_hooks(&mut self) {
        let faults = self.faults.clone();
        self.rig
            .account
            .intercept(move |action, write| faults.lock().judge_aws(action, write.is_some()));

        let (faults, referee) = (self.faults.clone(), self.referee.clone());
        self.rig.server.intercept(move |request| {
            let verdict = faults.lock().judge_kubernetes(request);
            referee.lock().judge_kubernetes(
                request,
                matches!(
                    verdict,
                    Verdict::Pass | Verdict::LoseReply | Verdict::HangAfter
                ),
            );
            verdict
        });

        let (referee, journal, outsider) = (
            self.referee.clone(),
            self.journal.clone(),
            self.rig.account.outsider(),
        );
        let (spare_buckets, faults) = (self.spare_buckets.clone(), self.faults.clone());
        let mut straggler = (self.rng.random_bool(0.1) && !self.is_on_eks).then(Straggler::default);
        self.rig.account.observe(move |accepted| {
            referee.lock().judge_aws(accepted);
            if let Write::CreateBucket(CreateBucket { name }) = &accepted.write
                && spare_buckets.lock().contains(name)
            {
                hooked::fill(&outsider, name);
            }
            let late = straggler
                .as_mut()
                .and_then(|straggler| straggler.follows(accepted))
                // No client can find an address whose ID it never got while the listing hides it.
                .filter(|_| !faults.lock().spoils(Kind::Address));
            if let Some(id) = late.and_then(|write| outsider.create(&write).ok()) {
                journal.note("fault", format_args!("a late copy of a request makes {id}"));
            }
        });
    }

    pub async fn live(&mut self) -> Result<(), String> {
        let bystanders = match self.is_on_eks {
            true => self.live_on_eks().await?,
            false => self.live_on_ec2().await?,
        };
        self.check_remains(&bystanders)
    }

    /// Returns the bystanders.
    async fn live_on_ec2(&mut self) -> Result<BTreeSet<String>, String> {
        let bystanders = self.populate();
        self.rig.start();
        // Edits and drift need something that is already built.
        let conflicting = &self.tenants[0];
        let pool = conflicting.pooled.as_ref().map(|it| it.key.clone());
        let lives_on_edits = pool.is_some() || conflicting.layout.changes_nat;
        if self.rng.random_bool(if lives_on_edits { 0.6 } else { 0.3 }) {
            self.settle().await?;
            if let Some(pool) = pool.filter(|_| self.rng.random_bool(0.15)) {
                self.block_a_drain(&pool).await?;
            }
            if self.rng.random_bool(0.6) {
                self.lose_track().await?;
            }
        }
        let length = pick(
            &mut self.rng,
            [
                Span::seconds(1, 60),
                Span::seconds(60, 900),
                Span::seconds(400, 900),
            ],
        );
        self.storm(length).await;
        self.settle().await?;
        if self.tenants.iter().any(|tenant| !tenant.is_deleted) {
            self.stay_quiet().await?;
            self.rebuild_status().await?;
            if self.rng.random_bool(0.15) {
                self.delete_unseen().await;
            }
            for index in 0..self.tenants.len() {
                self.delete(index);
            }
            self.storm(Span::seconds(30, 500)).await;
            self.settle().await?;
        }
        Ok(bystanders)
    }

    fn check_remains(&self, bystanders: &BTreeSet<String>) -> Result<(), String> {
        let (truth, left) = (self.rig.account.truth(), self.resource_ids());
        expect(
            "foreign: bystanders that have gone",
            bystanders.difference(&left).collect::<Vec<_>>(),
            vec![],
        )?;
        let leaked = left
            .difference(bystanders)
            .cloned()
            .chain(stored_data(&truth).into_keys())
            .chain(truth.volumes().into_keys());
        expect(
            "leaked: left after deletion",
            leaked.collect::<Vec<_>>(),
            vec![],
        )
    }

    /// Returns the bystanders, with users' own networks.
    fn populate(&mut self) -> BTreeSet<String> {
        if self.rng.random_bool(0.5) {
            add_bystanders(&self.rig.account.outsider(), CLUSTER)
                .expect("an empty account has room for the bystanders");
        }
        let second = pick(
            &mut self.rng,
            [
                None,
                None,
                None,
                Some(("one", "beta")),
                Some(("two", CLUSTER)),
            ],
        );
        let has_namesake = second.is_some_and(|(_, name)| name == CLUSTER);
        for (namespace, name) in [("one", CLUSTER)].into_iter().chain(second) {
            let tenant = Tenant::create(
                &self.rig,
                &mut self.rng,
                Key::new(namespace, name),
                has_namesake,
            );
            self.referee.lock().admit(&tenant);
            if let Some(hooked) = &tenant.hooked {
                self.spare_buckets
                    .lock()
                    .extend(hooked.spare_bucket.clone());
                let settings = hooked.settings.annotation();
                self.journal.note(
                    "user",
                    format_args!("{} has the hooks {settings}", tenant.key),
                );
            }
            self.journal.note(
                "user",
                format_args!(
                    "{} begins, with {} zones, {} machines and the spec {}",
                    tenant.key,
                    tenant.zones,
                    tenant.machines.len(),
                    self.rig.get(ObjectKind::AWSCluster, &tenant.key)["spec"]
                ),
            );
            self.tenants.push(tenant);
        }
        self.resource_ids()
    }

    pub fn clusters_in_users_vpcs(&self) -> u64 {
        self.tenants
            .iter()
            .filter(|tenant| tenant.users_network.is_some())
            .count() as u64
    }

    fn resource_ids(&self) -> BTreeSet<String> {
        self.rig
            .resources()
            .iter()
            .map(Resource::id)
            .cloned()
            .collect()
    }

    /// capra's objects, of every cluster.
    fn objects(&self) -> Vec<(ObjectKind, Key)> {
        let of_tenants = self.tenants.iter().flat_map(|it| it.objects(&self.rig));
        of_tenants
            .chain(self.managed.iter().flat_map(Managed::objects))
            .collect()
    }

    fn check(&self) -> Result<(), String> {
        if let Some(managed) = &self.managed {
            return expectations::eks::check(&self.rig, managed)
                .map_err(|why| format!("unsettled: {}: {why}", managed.key));
        }
        self.tenants
            .iter()
            .enumerate()
            .try_for_each(|(index, tenant)| {
                let is_refused = self.tenants.iter().take(index).any(|conflicting| {
                    conflicting.key.name == tenant.key.name && !conflicting.is_deleted
                });
                expectations::check(&self.rig, tenant, is_refused)
                    .map_err(|why| format!("unsettled: {}: {why}", tenant.key))
            })
    }

    async fn settle(&mut self) -> Result<(), String> {
        // As a LatticeCluster does once it is installed.
        let installed = serde_json::json!({"metadata": {"annotations": {capra_api::keys::STANDBY_COUNT: null}}});
        for tenant in &self.tenants {
            (self
                .rig
                .store
                .patch(ObjectKind::AWSCluster, &tenant.key, &installed))
            .ok();
        }
        let deadline = Instant::now() + SETTLING;
        loop {
            sleep(BETWEEN_LOOKS).await;
            self.remove_failed_machines();
            let outcome = self.check();
            if outcome.is_ok() || Instant::now() >= deadline {
                return outcome.map(|()| self.journal.note("referee", "all is settled"));
            }
        }
    }

    /// As a MachineHealthCheck would, once capra has reported the loss of an instance.
    fn remove_failed_machines(&mut self) {
        for tenant in &mut self.tenants {
            for machine in tenant.machines.clone() {
                if self
                    .rig
                    .condition(ObjectKind::AWSMachine, &machine, "InstanceReady")["reason"]
                    == "InstanceTerminated"
                {
                    self.journal
                        .note("user", tenant.remove_machine(&self.rig, &machine));
                }
            }
        }
    }

    pub fn describe_objects(&self) -> Vec<String> {
        let describe = |(kind, key): (ObjectKind, Key)| {
            let object = self.rig.get(kind, &key);
            let annotations = &object["metadata"]["annotations"];
            let [ledger, of_hooks] = [keys::LEDGER, hooks::LEDGER]
                .map(|key| annotations[key].as_str().unwrap_or("none"));
            format!(
                "\n{kind} {key}\n{}ledger: {ledger}\nthe hooks' ledger: {of_hooks}",
                self.rig.messages(kind, &key)
            )
        };
        self.objects().into_iter().map(describe).collect()
    }
}
