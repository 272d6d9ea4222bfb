//! The machines that a cluster's user adds.

use capra_api::keys;
use capra_api::object::ObjectExt;
use capra_controllers::object::{AwsMachine, is_standby};
use capra_controllers::store::ObjectKind;
use capra_plan::infra::machine::batch;
use rand::RngExt;
use rand::rngs::SmallRng;
use serde_json::{Value, json};

use super::{MOST_MACHINES, Tenant};
use crate::account::ZONES;
use crate::rig::{BOOTSTRAP_MARKER, Rig};
use crate::simulation::layout::address_pool;
use crate::simulation::scenario::{INSTANCE_TYPE, OTHER_TYPE};

impl Tenant {
    pub(super) fn add_machine(&mut self, rig: &Rig, rng: &mut SmallRng) -> String {
        let spec = json!({"instanceType": INSTANCE_TYPE, "instanceMetadataOptions": {"httpPutResponseHopLimit": 2}});
        let mut machine = rig
            .machine(
                &self.key,
                &format!("{}-{}", self.key.name, self.machines_made),
            )
            .spec(spec);
        let leads = self.machines_made == 0 || rng.random_bool(0.4);
        if leads {
            machine = machine.control_plane();
        }
        let network = self.users_network.as_mut();
        let interface = network.and_then(|it| it.spare_interface.take_if(|_| rng.random_bool(0.2)));
        if interface.is_none() && rng.random_bool(0.3) {
            machine = machine.zone(ZONES[rng.random_range(0..self.zones)]);
        }
        machine = machine.spec(json!({"additionalSecurityGroups": additional_groups(rng, 0.15)}));
        machine = match interface {
            Some(id) => {
                self.rare_actions.push("DisassociateAddress");
                let addressed = machine.spec(self.pooled_address(rig, rng));
                addressed.spec(json!({"networkInterfaces": [id]}))
            }
            None => machine.spec(self.capacity(rig, rng)),
        };
        let parameters = json!({"cloudInit": {"secureSecretsBackend": "ssm-parameter-store"}});
        machine = match rng.random_range(0..20) {
            8.. if self.bucket.is_some() => machine
                .spec(json!({"ignition": {"version": "3.4", "storageType": "ClusterObjectStore"}})),
            3 => machine
                .spec(parameters)
                .bootstrap(&long_bootstrap_data(rng)),
            4..=6 => machine.spec(parameters),
            0 => machine.bootstrap(&long_bootstrap_data(rng)),
            1 | 2 => machine.spec(json!({"cloudInit": {"insecureSkipSecretsManager": true}})),
            7 | 8 if !leads => machine.failing("kubeadm preflight"),
            _ => machine,
        };
        let key = machine.create();
        self.machines_made += 1;
        self.machines.insert(key.clone());
        format!("adds the machine {key}")
    }

    /// Adds one or two control-plane machines that could take a standby over, if the cluster has one.
    pub fn follow_standby(&mut self, rig: &Rig, rng: &mut SmallRng) -> Option<String> {
        let cluster = rig.store.peek(ObjectKind::AWSCluster, &self.key)?;
        let is_up = cluster.has_condition("Ready", "True") && !self.is_deleted;
        if !is_up || self.machines.len() > MOST_MACHINES {
            return None;
        }
        let machines = rig.store.peek_all(ObjectKind::AWSMachine);
        let standby = machines
            .map(|it| AwsMachine::parse(&it))
            .find(|it| is_standby(it) && it.cluster().as_ref() == Some(&self.key))?;
        let (key, spec) = (standby.meta.key(), standby.spec);
        // As a LatticeCluster does once the control plane is up.
        let patch = json!({"metadata": {"annotations": {keys::BOOT_EARLY: null}}});
        rig.store
            .patch(ObjectKind::AWSCluster, &self.key, &patch)
            .ok()?;
        let spec = json!(batch::as_written(&spec));
        let count = rng.random_range(1..3);
        for _ in 0..count {
            let name = format!("{}-{}", self.key.name, self.machines_made);
            let machine = rig.machine(&self.key, &name).spec(spec.clone());
            self.machines_made += 1;
            self.machines.insert(machine.control_plane().create());
        }
        Some(format!("adds {count} machines like the standby {key}"))
    }

    /// Adds like workers in one moment, as a MachineDeployment does, so that they are launched in batches.
    pub(super) fn scale_out(&mut self, rig: &Rig, rng: &mut SmallRng) -> String {
        let mut spec = match rng.random_range(0..8) {
            0 => json!({"spotMarketOptions": {}, "fallbackToOnDemand": true}),
            1 => json!({"fallbackInstanceTypes": [OTHER_TYPE]}),
            2 => json!({"cloudInit": {"secureSecretsBackend": "ssm-parameter-store"}}),
            3 => json!({"cloudInit": {"insecureSkipSecretsManager": true}}),
            _ => json!({}),
        };
        spec["instanceType"] = json!(INSTANCE_TYPE);
        spec["instanceMetadataOptions"] = json!({"httpPutResponseHopLimit": 2});
        let has_own_data =
            spec["cloudInit"]["insecureSkipSecretsManager"].is_null() && rng.random_bool(0.2);
        let (zone, count) = (
            ZONES[rng.random_range(0..self.zones)],
            rng.random_range(3..6),
        );
        let is_pinned = rng.random_bool(0.5);
        for _ in 0..count {
            let name = format!("{}-{}", self.key.name, self.machines_made);
            let mut machine = rig.machine(&self.key, &name).spec(spec.clone());
            if is_pinned {
                machine = machine.zone(zone);
            }
            if has_own_data {
                machine = machine.bootstrap(&long_bootstrap_data(rng));
            }
            self.machines_made += 1;
            self.machines.insert(machine.create());
        }
        self.rare_actions.push("RunInstances");
        format!("adds {count} like workers")
    }

    /// Where the instance and its address come from.
    fn capacity(&mut self, rig: &Rig, rng: &mut SmallRng) -> Value {
        match rng.random_range(0..100) {
            0..8 => json!({"spotMarketOptions": {}}),
            8..15 => json!({"spotMarketOptions": {}, "fallbackToOnDemand": true}),
            15..25 => json!({"fallbackInstanceTypes": [OTHER_TYPE]}),
            25..28 => {
                self.rare_actions.extend(["AllocateHosts", "ReleaseHosts"]);
                json!({"tenancy": "host", "hostAffinity": "host", "dynamicHostAllocation": {}})
            }
            28..31 => self.pooled_address(rig, rng),
            _ => json!({}),
        }
    }

    fn pooled_address(&mut self, rig: &Rig, rng: &mut SmallRng) -> Value {
        self.rare_actions.push("AssociateAddress");
        json!({"publicIP": true, "elasticIpPool": address_pool(&rig.account.outsider(), rng)})
    }
}

/// With the probability `odds`, returns the VPC's default security group.
pub(super) fn additional_groups(rng: &mut SmallRng, odds: f64) -> Vec<Value> {
    let default = || json!({"filters": [{"name": "group-name", "values": ["default"]}]});
    Vec::from_iter(rng.random_bool(odds).then(default))
}

/// Too long for one secret, even when compressed.
fn long_bootstrap_data(rng: &mut SmallRng) -> Vec<u8> {
    let noise: String = (0..1200)
        .map(|_| format!("{:016x}", rng.random::<u64>()))
        .collect();
    format!("#cloud-config\n# {BOOTSTRAP_MARKER} {noise}\n").into_bytes()
}
