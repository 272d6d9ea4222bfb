//! Launching like workers with one request.
//!
//! Each machine stores the batch's token and its own launch index before the request is sent, and EC2
//! launches all of the instances or none. The request is never repeated, since a machine may have been
//! deleted meanwhile. A machine that cannot learn the result asks for one instance under the same token:
//! EC2 refuses if the batch was launched, and otherwise the token is spent and the batch never will be.

use capra_api::machine::AWSMachineSpec;
use serde_json::json;

use super::instance::{self, SLOT};
use super::{Input, LaunchInputs, choice, delivery, host};
use crate::aws::tags::{INTENT, MACHINE_NAME};
use crate::aws::{Instance, Tags, tags};
use crate::core::builder::{Builder, PlanContext};
use crate::core::ledger::{BatchPlace, Ledger};
use crate::core::memory::Intent;
use crate::names;

/// The value of the intent tag on the instances of a batch.
const BATCH_INTENT: &str = "batch";

/// A machine that could be launched in a batch.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// Equal for machines whose requests would be equal.
    pub shape: String,
    /// Differs from machine to machine, and from attempt to attempt.
    pub attempt: String,
    /// The largest batch that it will join.
    pub most: u32,
}

/// A machine's part in a batch.
#[derive(Clone, Debug)]
pub struct Member {
    /// The secrets' names derive from it, so it is never shown or stored.
    pub id: String,
    pub place: BatchPlace,
}

impl Member {
    /// One for each candidate, in order. Another set of candidates gives another token.
    pub fn all<'a>(candidates: impl Iterator<Item = &'a Candidate>) -> impl Iterator<Item = Self> {
        let attempts = Vec::from_iter(candidates.map(|it| it.attempt.as_bytes()));
        let (id, size) = (names::digest(&attempts), attempts.len() as u32);
        (0..size).map(move |index| Self {
            id: id.clone(),
            place: BatchPlace { index, size },
        })
    }

    fn token(&self) -> String {
        names::token(&self.id, SLOT, 0)
    }
}

/// `None` for a machine that must be launched alone, or not now. A control-plane machine's data holds
/// the cluster's keys, and the machines of a batch can derive the names of each other's secrets.
pub fn candidate(input: &Input, launch: &LaunchInputs, context: PlanContext) -> Option<Candidate> {
    let mut plan = Builder::new(context, instance::CONDITION);
    let is_backing_off = (plan.failure(SLOT)).is_some_and(|it| it.retry_at > context.now);
    if input.machine.control_plane || is_unique(input) || is_backing_off || !plan.is_unused(SLOT) {
        return None;
    }
    let placement = choice::choose(input, &input.cluster?, launch, &mut plan, None).ok()?;
    let (spec, ledger) = (as_written(input.spec), context.ledger);
    let shape = json!([ledger.cluster_id, spec, placement.placement]).to_string();
    let own_data = match delivery::secret_store(input, &launch.bootstrap) {
        Some(_) => &[][..],
        None if launch.bootstrap.is_ignition || spec.ignition.is_some() => return None,
        None => &launch.bootstrap.data.0,
    };
    let attempt = ledger.slots.get(SLOT).map(|it| it.attempt);
    Some(Candidate {
        shape: names::digest(&[shape.as_bytes(), own_data]),
        attempt: format!("{} {attempt:?}", context.uid),
        // Its last batch was not launched, and a smaller one may be.
        most: ledger.batch.map_or(u32::MAX, |it| it.size / 2),
    })
    .filter(|it| it.most > 1)
}

/// Whether the launch involves something that only one instance can have.
pub(super) fn is_unique(input: &Input) -> bool {
    host::is_wanted(input) || !input.spec.network_interfaces.is_empty()
}

/// The spec without what capra has filled in.
pub fn as_written(spec: &AWSMachineSpec) -> AWSMachineSpec {
    let mut spec = spec.clone();
    (spec.provider_id, spec.instance_id) = (None, None);
    let cloud_init = spec.cloud_init.get_or_insert_default();
    (cloud_init.secret_prefix, cloud_init.secret_count) = (None, None);
    spec
}

/// Gives the slot the batch's token, or else one of its own. No request may be in doubt.
pub(super) fn join(plan: &mut Builder, member: Option<&Member>) {
    if plan.plan.ledger.batch.is_some() || member.is_some() {
        plan.raise_attempt(SLOT);
    }
    plan.plan.ledger.batch = member.map(|it| it.place);
    if let Some(member) = member {
        let entry = plan.plan.ledger.slots.entry(SLOT.into()).or_default();
        entry.token = Some(member.token());
    }
}

/// The member's place, once the ledger has it.
pub(super) fn joined(ledger: &Ledger, member: Option<&Member>) -> Option<BatchPlace> {
    let token = ledger.slots.get(SLOT)?.token.as_ref()?;
    Some(member.filter(|it| it.token() == *token)?.place)
}

/// Whether the machine is waiting to learn what became of an earlier batch.
pub(super) fn awaits_result(plan: &mut Builder) -> bool {
    if plan.plan.ledger.batch.is_none() || plan.is_unused(SLOT) {
        return false;
    }
    let token = plan.plan.ledger.token(plan.context.uid, SLOT);
    let mut launched = plan.observed().all::<Instance>();
    // The machine's own instance would have been found, so this one is another member's.
    if launched.any(|it| it.token == token && tags::has(&it.tags, INTENT, SLOT)) {
        plan.raise_attempt(SLOT);
        return false;
    }
    // Listings usually show the instance soon, which saves a launch request for each member.
    let is_known = plan.context.memory.intents.get(SLOT) == Some(&Intent::Used);
    if is_known || plan.outlasts_lag(SLOT) {
        return false;
    }
    plan.wait("waiting for AWS to show whether the instance's batch was launched".into());
    true
}

/// Whether an instance that has the machine's token is the machine's.
pub(super) fn is_members(input: &Input, ledger: &Ledger, found: &Instance) -> bool {
    ledger
        .batch
        .is_none_or(|place| match found.tags.get(MACHINE_NAME) {
            Some(name) => *name == input.machine.qualified_name,
            // EC2 can list a new instance without its tags, and a member's own request gives index 0 too.
            None if !tags::has(&found.tags, INTENT, BATCH_INTENT) => false,
            None => found.launch_index == place.index,
        })
}

/// The tags that all members share. Each machine adds its own once its instance runs.
pub(super) fn shared_tags(input: &Input, cluster: &str, mut own: Tags) -> Tags {
    own.remove(MACHINE_NAME);
    own.insert(INTENT.into(), BATCH_INTENT.into());
    // An organisation's policy may refuse a launch that has no such tag.
    if let Some(name) = own.get_mut("Name").filter(|it| *it == input.name) {
        *name = format!("{cluster}-{}", input.role());
    }
    own
}
