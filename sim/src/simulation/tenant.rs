//! One cluster, and what its user does to it.

mod machines;

use std::collections::BTreeSet;

use capra_api::keys;
use capra_controllers::store::{Key, ObjectKind};
use rand::RngExt;
use rand::rngs::SmallRng;
use rand::seq::IteratorRandom;
use serde_json::{Value, json};

use super::hooked::Hooked;
use super::layout::Layout;
use super::pooled::{self, Pooled};
use super::referee::OWNER;
use super::scenario::pick;
use super::users_network::UsersNetwork;
use crate::account::PROFILES;
use crate::rig::Rig;
use machines::additional_groups;

/// The tags that come and go in `additionalTags`.
pub(super) const EDITED_TAGS: [&str; 3] = ["team", "stage", "budget"];
/// The description of the user's own rules.
pub(super) const USERS_RULE: &str = "asked for";
const MOST_MACHINES: usize = 4;
/// How many clusters start with several like workers.
const SHARE_WITH_A_BATCH: f64 = 0.2;
/// Hooks slow a soak down, so this is just enough to hit each of their writes with every fault.
const SHARE_WITH_HOOKS: f64 = 0.15;
const SHARE_WITH_A_POOL: f64 = 0.07;
/// The hooks send these once in a lifetime, and seldom during a storm.
const RARE_HOOK_ACTIONS: [&str; 9] = [
    "PutBucketPublicAccessBlock",
    "CreateOpenIDConnectProvider",
    "TagOpenIDConnectProvider",
    "UntagOpenIDConnectProvider",
    "DeleteOpenIDConnectProvider",
    "CreateHostedZone",
    "DeleteObjectVersion",
    "CopyImage",
    "PutRolePermissionsBoundary",
];

pub(super) struct Tenant {
    pub key: Key,
    pub zones: usize,
    /// Those that have not been deleted.
    pub machines: BTreeSet<Key>,
    pub is_deleted: bool,
    pub users_network: Option<UsersNetwork>,
    pub bucket: Option<String>,
    pub hooked: Option<Hooked>,
    pub pooled: Option<Pooled>,
    pub layout: Layout,
    /// The actions that this cluster causes and few others do, so that storms can target them.
    pub rare_actions: Vec<&'static str>,
    machines_made: usize,
}

impl Tenant {
    /// Clusters of one name tell each other apart by their VPCs, so each makes its own.
    pub fn create(rig: &Rig, rng: &mut SmallRng, key: Key, has_namesake: bool) -> Self {
        let zones = pick(rng, [1, 1, 2, 2, 3]);
        let users_network = (!has_namesake && rng.random_bool(0.2)).then(|| {
            UsersNetwork::build(&rig.account, zones).expect("quotas are ample before a storm")
        });
        let (layout, network) = match &users_network {
            Some(network) => (Layout::default(), network.spec.clone()),
            None => Layout::choose(&rig.account.outsider(), rng, &key, zones),
        };
        let mut spec = balancers(rng, &key, layout.dual_stack);
        spec["network"] = network;
        spec["additionalTags"] = json!({OWNER: key.to_string(), "team": "first"});
        spec["bastion"] = json!({"enabled": rng.random_bool(0.2)});
        let bucket = rng
            .random_bool(0.25)
            .then(|| format!("ignition-{}-{}", key.namespace, key.name));
        if let Some(name) = &bucket {
            spec["s3Bucket"] = match rng.random_bool(0.5) {
                true => json!({"name": name, "presignedURLDuration": "1h"}),
                false => {
                    json!({"name": name, "controlPlaneIAMInstanceProfile": PROFILES[0], "nodesIAMInstanceProfiles": [PROFILES[2]]})
                }
            };
        }
        let mut annotations = json!({keys::SPREAD_MACHINES: pick(rng, ["true", "false"])});
        if rng.random_bool(0.2) {
            annotations[keys::BOOT_EARLY] = json!("true");
            annotations[keys::STANDBY_COUNT] = json!(pick(rng, ["0", "2", "2"]));
        }
        let hooked = rng
            .random_bool(SHARE_WITH_HOOKS)
            .then(|| Hooked::choose(rig, rng, &key, &mut spec));
        if let Some(hooked) = &hooked {
            json_patch::merge(&mut annotations, &hooked.annotations());
        }
        rig.cluster(&key.namespace, &key.name)
            .spec(spec)
            .object(json!({"metadata": {"annotations": annotations}}))
            .create();

        let pooled = rng
            .random_bool(SHARE_WITH_A_POOL)
            .then(|| Pooled::create(rig, rng, &key));
        let mut rare_actions = layout.rare_actions.clone();
        rare_actions.extend(hooked.iter().flat_map(|_| RARE_HOOK_ACTIONS));
        rare_actions.extend(pooled.iter().flat_map(|_| pooled::RARE_ACTIONS));
        // A pool takes the place of the workers.
        let machines = match pooled {
            Some(_) => 1,
            None => rng.random_range(1..MOST_MACHINES),
        };
        let mut tenant = Self {
            key,
            zones,
            machines: BTreeSet::new(),
            is_deleted: false,
            users_network,
            bucket,
            hooked,
            pooled,
            layout,
            rare_actions,
            machines_made: 0,
        };
        for _ in 0..machines {
            tenant.add_machine(rig, rng);
        }
        if rng.random_bool(SHARE_WITH_A_BATCH) {
            tenant.scale_out(rig, rng);
        }
        tenant
    }

    /// Whether the user made this, for the cluster to use.
    pub fn borrows(&self, id: &str) -> bool {
        let network = self.users_network.as_ref();
        network.is_some_and(|network| network.parts.contains(id))
    }

    pub fn kept_version(&self) -> Option<&'static str> {
        self.hooked.as_ref()?.kept_version
    }

    /// Makes one change, and says which.
    pub fn edit(&mut self, rig: &Rig, rng: &mut SmallRng) -> String {
        if let Some(hooked) = self.hooked.as_mut().filter(|_| rng.random_bool(0.4)) {
            return hooked.edit(rig, rng, &self.key);
        }
        if let Some(pooled) = self.pooled.take_if(|_| rng.random_bool(0.03)) {
            rig.delete_pool(&pooled.key);
            return "deletes the pool".into();
        }
        if let Some(pooled) = self.pooled.as_mut().filter(|_| rng.random_bool(0.8)) {
            return pooled.edit(rig, rng);
        }
        let tags = edited_tags(rng);
        let machine = self.machines.iter().choose(rng).cloned();
        let patch = match (rng.random_range(0..14), machine) {
            _ if self.layout.changes_nat && rng.random_bool(0.5) => {
                let layout = pick(rng, ["PerZone", "Single", "None"]);
                json!({"network": {"vpc": {"natGateways": layout}}})
            }
            (0, Some(_)) if self.machines.len() < MOST_MACHINES && rng.random_bool(0.4) => {
                return self.scale_out(rig, rng);
            }
            (0 | 1, _) if self.machines.len() < MOST_MACHINES => return self.add_machine(rig, rng),
            (2 | 3, Some(machine)) => {
                // Deleting the AWSMachine first is the wrong order, and must work too.
                if rng.random_bool(0.3) {
                    rig.store.delete(ObjectKind::AWSMachine, &machine);
                }
                return self.remove_machine(rig, &machine);
            }
            (4, Some(machine)) => {
                rig.edit(
                    ObjectKind::AWSMachine,
                    &machine,
                    json!({"additionalTags": tags}),
                );
                return format!("tags the machine {machine} with {tags}");
            }
            (5, _) if self.layout.lists_subnets && self.zones < 3 => self.add_zone(rig),
            (6, _) => json!({"network": {"additionalNodeIngressRules": rules(rng)}}),
            (7, _) => {
                json!({"controlPlaneLoadBalancer": {"crossZoneLoadBalancing": rng.random_bool(0.7)}})
            }
            (8, _) => {
                json!({"controlPlaneLoadBalancer": {"healthCheck": {"intervalSeconds": pick(rng, [10, 20, 30])}}})
            }
            (9, _) => json!({"bastion": {"enabled": rng.random_bool(0.5)}}),
            (10, Some(machine)) => {
                let patch = json!({"additionalSecurityGroups": additional_groups(rng, 0.6)});
                let said = format!("edits the machine {machine}: {patch}");
                rig.edit(ObjectKind::AWSMachine, &machine, patch);
                return said;
            }
            _ => json!({"additionalTags": tags}),
        };
        let said = format!("edits the spec: {patch}");
        rig.edit(ObjectKind::AWSCluster, &self.key, patch);
        said
    }

    fn add_zone(&mut self, rig: &Rig) -> Value {
        let cluster = rig.peek(ObjectKind::AWSCluster, &self.key);
        let mut listed = cluster["spec"]["network"]["subnets"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        listed.extend(self.layout.subnets(self.zones));
        self.zones += 1;
        json!({"network": {"subnets": listed}})
    }

    pub fn remove_machine(&mut self, rig: &Rig, machine: &Key) -> String {
        self.machines.remove(machine);
        rig.delete_machine(machine);
        format!("deletes the machine {machine}")
    }

    /// One of the deletion orders leaves the Cluster and the machines for [`Rig::delete_cluster`].
    pub fn delete(&mut self, rig: &Rig, rng: &mut SmallRng) -> &'static str {
        self.is_deleted = true;
        self.machines.clear();
        match rng.random_range(0..6) {
            0 => {
                rig.store.delete(ObjectKind::AWSCluster, &self.key);
                "deletes the AWSCluster alone"
            }
            1 => {
                for kind in [ObjectKind::Machine, ObjectKind::Cluster] {
                    for key in rig.members(kind, &self.key) {
                        rig.store
                            .patch(kind, &key, &json!({"metadata": {"finalizers": null}}))
                            .ok();
                    }
                }
                rig.delete_at_once(&self.key);
                "deletes everything, and forces the owners out first"
            }
            2 => {
                rig.delete_at_once(&self.key);
                "deletes everything at once"
            }
            _ => {
                rig.delete_cluster(&self.key);
                "deletes the Cluster"
            }
        }
    }

    /// The AWSCluster, the AWSMachines and the AWSMachinePool, as far as they exist.
    pub fn objects(&self, rig: &Rig) -> Vec<(ObjectKind, Key)> {
        let of_kind = |kind| {
            rig.members(kind, &self.key)
                .into_iter()
                .map(move |key| (kind, key))
        };
        [
            ObjectKind::AWSCluster,
            ObjectKind::AWSMachine,
            ObjectKind::AWSMachinePool,
        ]
        .into_iter()
        .flat_map(of_kind)
        .collect()
    }

    /// The AWSMachines that stand for the pool's instances.
    pub fn pools_machines(&self, rig: &Rig) -> Vec<Key> {
        if self.pooled.is_none() {
            return vec![];
        }
        let labels =
            |key: &Key| rig.peek(ObjectKind::AWSMachine, key)["metadata"]["labels"].clone();
        let all = rig.members(ObjectKind::AWSMachine, &self.key).into_iter();
        all.filter(|key| labels(key)[keys::POOL_NAME].is_string())
            .collect()
    }
}

/// A patch that sets or removes one tag.
fn edited_tags(rng: &mut SmallRng) -> Value {
    json!({pick(rng, EDITED_TAGS): pick(rng, [None, None, Some("one"), Some("two")])})
}

/// A spec with only its load balancers.
fn balancers(rng: &mut SmallRng, cluster: &Key, dual_stack: bool) -> Value {
    let (public, internal) = (
        ["internet-facing", "internal"],
        ["internal", "internet-facing"],
    );
    let [scheme, other_scheme] = pick(rng, [public, public, internal]);
    let kind = pick(
        rng,
        ["nlb", "nlb", if dual_stack { "nlb" } else { "classic" }],
    );
    let mut primary = json!({"scheme": scheme, "loadBalancerType": kind});
    if kind == "nlb" && rng.random_bool(0.2) {
        primary["additionalListeners"] = json!([{"port": 8132, "protocol": "TCP"}]);
    }
    let mut spec = json!({"controlPlaneLoadBalancer": primary});
    if rng.random_bool(0.15) {
        let name = format!("{}-{}-second", cluster.namespace, cluster.name);
        spec["secondaryControlPlaneLoadBalancer"] =
            json!({"name": name, "scheme": other_scheme, "loadBalancerType": "nlb"});
    }
    spec
}

fn rules(rng: &mut SmallRng) -> Vec<Value> {
    let rule = |port: i32| json!({"description": USERS_RULE, "protocol": "tcp", "fromPort": port, "toPort": port, "cidrBlocks": ["192.0.2.0/24"]});
    [22, 443, 9100]
        .into_iter()
        .filter(|_| rng.random_bool(0.5))
        .map(rule)
        .collect()
}
