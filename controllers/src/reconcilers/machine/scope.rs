//! The objects around an AWSMachine, and whether they allow a launch.

use capra_api::{keys, unhonoured};
use capra_plan::core::conditions::{self, UNSUPPORTED};
use capra_plan::core::ledger::Ledger;
use capra_plan::infra::machine::{self as plan, Input, LastApplied, WAITING_FOR_DATA};

use super::{MachineReconciler, standby};
use crate::object::AwsMachine;
use crate::owners::Machine;
use crate::reconcilers::cluster_objects::ClusterObjects;
use crate::reconcilers::early_exit::{Blocked, EarlyExit};
use crate::runtime::ReconcileContext;
use crate::store::Key;

/// While the AWSMachine is being deleted, any of these may be gone.
pub struct MachineScope {
    pub objects: ClusterObjects,
    pub machine: Machine,
    pooled: bool,
    last_applied: LastApplied,
}

impl MachineScope {
    pub async fn gather(ctx: &ReconcileContext<MachineReconciler>) -> Result<Self, EarlyExit> {
        let (object, meta) = (&ctx.object, &ctx.object.meta);
        let owner = meta.owner("Machine");
        let machine = owner.as_ref().and_then(|key| {
            ctx.shared
                .cache
                .read()
                .machines
                .get(key)
                .map(|it| (**it).clone())
        });
        let standby =
            standby::of(object).map(|it| Machine::absent(it.machine(meta.key().to_string())));
        let machine = machine.or(standby).or_else(|| {
            meta.is_deleting()
                .then(|| Machine::departed(&owner.unwrap_or(meta.key())))
        });
        let machine = machine
            .filter(|_| !ctx.is_released())
            .ok_or(EarlyExit::Idle)?;
        let named = || {
            machine
                .cluster
                .as_ref()
                .map(|name| Key::new(&meta.namespace, name))
        };
        let key = object.cluster().or_else(named).unwrap_or_default();
        Ok(Self {
            objects: ClusterObjects::gather(ctx, key).await?,
            machine,
            pooled: meta.pool().is_some() || meta.labels.contains_key(keys::POOL_NAME),
            last_applied: LastApplied::read(&meta.annotations),
        })
    }

    pub fn input<'a>(&'a self, object: &'a AwsMachine) -> Input<'a> {
        Input {
            name: &object.meta.name,
            spec: &object.spec,
            machine: plan::Machine {
                pooled: self.pooled,
                ..self.machine.facts.clone()
            },
            cluster: self.objects.cluster(),
            last_applied: &self.last_applied,
            matched_groups: &[],
        }
    }

    pub fn ledger(&self, object: &AwsMachine) -> Result<Ledger, EarlyExit> {
        let (ledger, deleting) = (self.objects.ledger_for(object), object.meta.is_deleting());
        let has_begun = plan::has_begun(&object.spec, ledger.as_ref());
        if !deleting && !has_begun {
            self.admit_launch(object)?;
        }
        ledger.ok_or_else(|| match deleting && !has_begun {
            true => EarlyExit::Release,
            false => self.objects.lost("instance").into(),
        })
    }

    /// The checks that must pass before an instance is launched.
    pub fn admit_launch(&self, object: &AwsMachine) -> Result<Start, Blocked> {
        if self.pooled {
            let message = "spec.providerID: it is not set, and the AWSMachine of a pool launches nothing. Delete it";
            return Err(Blocked::problem("InstanceProvisionFailed", message));
        }
        if let Some(message) = conditions::blocking(unhonoured::machine(&object.spec)) {
            return Err(Blocked::problem(UNSUPPORTED, message));
        }
        self.objects.admit_early()?;
        let input = self.input(object);
        let can_wait = plan::secret_store(&input, &Default::default()).is_some();
        match self.data_secret() {
            Ok(_) => Ok(Start::WithData),
            Err(_) if can_wait && self.objects.boots_early() => Ok(Start::Early),
            Err(blocked) => Err(blocked),
        }
    }

    /// The name of the bootstrap Secret, once an instance could make use of its data.
    pub fn data_secret(&self) -> Result<&str, Blocked> {
        self.objects.await_network()?;
        // Cluster API copies this message to the Machine. Its change wakes the bootstrap provider,
        // which would otherwise notice the control plane up to 30 s later.
        let why = match self.objects.boots_early() && !self.machine.facts.control_plane {
            _ if self.machine.facts.standby => "it stands by for a later control-plane machine",
            true => "the control plane is not up yet",
            false => "the Machine has no bootstrap data yet",
        };
        let lacking = || Blocked::waiting(WAITING_FOR_DATA, why);
        self.machine.bootstrap_secret.as_deref().ok_or_else(lacking)
    }
}

#[derive(PartialEq, Eq)]
pub enum Start {
    WithData,
    /// The instance boots, and then waits for its data.
    Early,
}
