//! Plans an AWSMachine: its instance, bootstrap data and place behind the load balancers.

mod awaited;
pub mod batch;
pub mod capacity;
pub(crate) mod choice;
pub(crate) mod delivery;
pub mod diagnosis;
mod eks_image;
mod external;
pub(crate) mod groups;
pub(crate) mod host;
pub(crate) mod image;
mod input;
pub(crate) mod instance;
mod interfaces;
mod last_applied;
pub(crate) mod object;
pub(crate) mod placement;
pub(crate) mod public_address;
mod read_set;
pub(crate) mod secret;
pub mod standby;
mod status;
mod tagging;
mod targets;
mod teardown;

use std::hash::Hash;

use capra_api::machine::AWSMachineSpec;

use self::instance::SLOT;
use crate::aws::*;
use crate::core::builder::{ALL_SLOTS, Builder, PlanContext};
use crate::core::graph::{Level, Plan};
use crate::core::ledger::Ledger;
use crate::core::planner::{Confirm, Planner};
use crate::given;

pub use self::awaited::{AwaitedData, WAITING_FOR_DATA};
pub use self::delivery::{Bootstrap, secret_store, to_presign};
pub use self::eks_image::EksImage;
pub use self::external::{External, NamedBalancer};
pub use self::image::ImageSearch;
pub use self::input::{Hardware, Input, LaunchInputs, Machine, OwnerCluster, has_begun};
pub use self::last_applied::LastApplied;
pub use self::object::{LEFT_BEHIND, leftover};
pub use self::placement::Siblings;
pub use self::public_address::address_role;
pub use self::read_set::{AddressSearch, Balancers, HostSearch, ReadSet, Search};
pub use self::status::status;
pub use self::teardown::teardown;

pub const INSTANCE_READY: &str = instance::CONDITION.type_;

pub struct MachinePlanner<'a> {
    pub input: Input<'a>,
    pub read_set: ReadSet,
    /// Whether the AWSMachine itself is being deleted.
    pub deleting: bool,
    pub launch_inputs: Option<LaunchInputs>,
    /// Set if the instance waits for its data, or may come to.
    pub awaited_data: Option<AwaitedData>,
}

impl<'a> MachinePlanner<'a> {
    pub fn new(mut input: Input<'a>, deleting: bool, uid: &str, ledger: &Ledger) -> Self {
        input.machine.deleting |= deleting;
        Self {
            read_set: input.read_set(uid, ledger),
            input,
            deleting,
            launch_inputs: None,
            awaited_data: None,
        }
    }
}

impl Planner for MachinePlanner<'_> {
    type Spec = AWSMachineSpec;

    fn plan(&self, spec: &AWSMachineSpec, context: PlanContext) -> (Plan, AWSMachineSpec) {
        let input = Input {
            spec,
            machine: self.input.machine.clone(),
            ..self.input
        };
        match self.deleting {
            true => teardown(&input, context),
            false => build(
                &input,
                self.launch_inputs.as_ref(),
                self.awaited_data.as_ref(),
                context,
            ),
        }
    }

    fn observation_key(&self, _: PlanContext) -> impl Hash {
        (
            self.deleting,
            self.input.machine.deleting,
            &self.read_set.balancers,
        )
    }

    fn confirms(&self) -> Confirm<'_> {
        match self.deleting {
            true => {
                Confirm::Named(given(&self.input.spec.provider_id).map(crate::names::instance_id))
            }
            false => Confirm::Recorded,
        }
    }
}

/// The plan that gives the machine its instance, and the spec with its identity filled in.
pub fn build(
    input: &Input,
    launch_inputs: Option<&LaunchInputs>,
    awaited_data: Option<&AwaitedData>,
    context: PlanContext,
) -> (Plan, AWSMachineSpec) {
    let mut plan = Builder::new(context, instance::CONDITION);
    let mut spec = input.spec.clone();
    let found = input
        .ours(context.uid, context.ledger, plan.observed())
        .next();
    match (found, input.instance_id(context.ledger)) {
        (Some(found), _) => maintain(input, awaited_data, &mut plan, &mut spec, found),
        (None, Some(id)) => explain_absence(input, &mut plan, &mut spec, id),
        (None, None) => match input.cluster.as_ref().zip(launch_inputs) {
            None => plan.wait("the Machine is being deleted, so no instance is launched".into()),
            Some((cluster, launch_inputs)) => {
                plan.own_tag_keys(ALL_SLOTS, &instance::user_tags(input, cluster));
                if let Err(message) =
                    instance::launch(input, cluster, launch_inputs, &mut plan, &mut spec)
                {
                    plan.problem(message);
                    plan.observe_at(plan.observed().observed_at + context.lag);
                }
            }
        },
    }
    (plan.plan, spec)
}

fn maintain(
    input: &Input,
    awaited_data: Option<&AwaitedData>,
    plan: &mut Builder,
    spec: &mut AWSMachineSpec,
    found: &Instance,
) {
    let Instance {
        id, state, zone, ..
    } = found;
    if !plan.plan.ledger.slots.contains_key(SLOT) {
        delivery::inherit(input, plan);
    }
    plan.plan.ledger.record(SLOT, id);
    (plan.plan.ledger.placement, plan.plan.ledger.batch) = (None, None);
    if given(&spec.provider_id).is_none() {
        spec.provider_id = Some(format!("aws:///{zone}/{id}"));
    }
    spec.instance_id = Some(id.to_string());
    let why = found
        .state_reason
        .as_ref()
        .map(|reason| format!(" ({reason})"))
        .unwrap_or_default();
    match state {
        InstanceState::Running => {}
        InstanceState::Pending => plan.report(
            Level::Waiting,
            "InstanceNotReady",
            format!("waiting for instance {id} to start"),
        ),
        InstanceState::Stopping | InstanceState::Stopped => {
            let message = format!(
                "instance {id} is {}{why}. Start it, or delete the Machine to have it replaced",
                state.as_str()
            );
            plan.report(Level::Problem, "InstanceStopped", message);
        }
        InstanceState::ShuttingDown | InstanceState::Terminated => {
            let fact = format!("instance {id} is {}{why}", state.as_str());
            report_loss(input, plan, "InstanceTerminated", &fact);
        }
    }
    if *state != InstanceState::Terminated {
        plan.watch(
            id,
            !matches!(state, InstanceState::Running | InstanceState::Stopped),
        );
    }
    if input.machine.has_node || input.machine.deleting || state.is_ending() {
        delivery::remove(input, plan, spec);
    } else if let Some(data) = awaited_data {
        awaited::deliver(input, data, plan, spec, found);
    }
    // A pool's instance is configured by its launch template alone.
    if input.machine.pooled {
        return;
    }
    interfaces::explain_ignored(input, plan);
    eks_image::explain_ignored(input, plan);
    host::maintain(input, plan, found);
    if *state == InstanceState::Running {
        repair_drift(input, plan, found);
    }
    targets::sync(input, plan, found);
}

/// In a pool, losing an instance is normal: it happens with every scale-in and refresh.
fn report_loss(input: &Input, plan: &mut Builder, reason: &'static str, fact: &str) {
    let (level, sequel) = match input.machine.pooled {
        true => (Level::Waiting, "Its pool removes this machine"),
        false => (Level::Problem, "Delete the Machine to have it replaced"),
    };
    plan.report(level, reason, format!("{fact}. {sequel}"));
}

fn repair_drift(input: &Input, plan: &mut Builder, found: &Instance) {
    let options = instance::metadata(input.spec);
    if found.metadata.is_some_and(|actual| actual != options) {
        plan.step(
            ModifyMetadataOptions {
                instance: found.id.clone(),
                options,
            },
            &[],
        );
    }
    let Some(cluster) = &input.cluster else {
        return;
    };
    if !input.machine.deleting {
        public_address::sync(input, cluster, plan, found);
        plan.switch_to(instance::CONDITION);
    }
    tagging::sync(input, cluster, plan, found);
    if !input.machine.deleting {
        groups::sync(input, cluster, plan, found);
    }
}

/// An instance that the object names is never launched again.
fn explain_absence(input: &Input, plan: &mut Builder, spec: &mut AWSMachineSpec, id: &str) {
    if plan.observed().get::<Instance>(id).is_some() {
        plan.problem(format!("spec.providerID: instance {id} is not tagged as this cluster's, so capra leaves it alone. Correct the field"));
    } else if plan.outlasts_lag(SLOT) {
        let fact = format!("EC2 no longer knows instance {id}");
        report_loss(input, plan, "InstanceNotFound", &fact);
        // The reads may be wrong, so observe again, and keep the data that the instance may still boot from.
        plan.observe_at(plan.observed().observed_at + plan.context.lag);
        if input.machine.has_node || input.machine.deleting {
            delivery::remove(input, plan, spec);
        }
    } else {
        plan.wait(format!("AWS does not show instance {id}"));
    }
}
