//! Plans an AWSMachinePool: its launch template, its Auto Scaling group, and how instances leave.

mod drain;
pub(crate) mod hooks;
mod input;
pub(crate) mod launch_template;
pub mod machines;
pub mod node;
mod owner;
pub(crate) mod ownership;
mod refresh;
pub(crate) mod roster;
pub(crate) mod scaling_group;
mod status;
pub(crate) mod subnets;
mod teardown;

use std::hash::Hash;
use std::time::Duration;

use capra_api::keys;
use capra_api::machine_pool::AWSMachinePoolSpec;

use super::machine::OwnerCluster;
use crate::aws::{Id, LaunchTemplate, ScalingGroup, Tags};
use crate::core::builder::{ALL_SLOTS, Builder, PlanContext};
use crate::core::graph::{Level, Plan};
use crate::core::planner::{Confirm, Planner};

pub use self::drain::{Drains, Orders, orders};
pub use self::input::{Input, LaunchInputs, ReadSet, as_machine};
pub use self::launch_template::to_presign;
pub use self::owner::MachinePool;
pub use self::roster::{is_short, of_interest};
pub use self::status::{group_of, status};
pub use self::teardown::teardown;
pub use crate::core::ledger::pool::Record;

pub const GROUP_READY: &str = scaling_group::CONDITION.type_;
pub const NAME_IN_USE: &str = "NameInUse";

/// The pause between observations while a change is under way that the poller cannot see.
const RESYNC_PAUSE: Duration = Duration::from_secs(30);

pub struct PoolPlanner<'a> {
    pub input: Input<'a>,
    pub read_set: ReadSet,
    /// `None` for a deletion, and until the group has been observed.
    pub building: Option<(OwnerCluster<'a>, LaunchInputs)>,
}

impl Planner for PoolPlanner<'_> {
    type Spec = AWSMachinePoolSpec;

    fn plan(&self, spec: &AWSMachinePoolSpec, context: PlanContext) -> (Plan, AWSMachinePoolSpec) {
        let input = Input {
            spec,
            knows_refreshes: self.read_set.refreshes,
            ..self.input
        };
        match &self.building {
            Some((cluster, launch_inputs)) => build(&input, cluster, launch_inputs, context),
            None if self.read_set.deleting => (teardown(&input, context), spec.clone()),
            None => (
                Builder::new(context, scaling_group::CONDITION).plan,
                spec.clone(),
            ),
        }
    }

    fn observation_key(&self, _: PlanContext) -> impl Hash {
        (
            &self.read_set,
            self.input.owner.replicas,
            self.input.owner.scaled_outside,
        )
    }

    fn confirms(&self) -> Confirm<'_> {
        // Auto Scaling has no read by ID, so one of the group's instances is read instead.
        let first = self.input.spec.provider_id_list.first();
        match self.read_set.deleting {
            true => Confirm::Named(first.map(|it| crate::names::instance_id(it))),
            false => Confirm::Recorded,
        }
    }
}

/// The plan that gives the pool its group, and the spec with the group's identity filled in.
pub fn build(
    input: &Input,
    cluster: &OwnerCluster,
    launch_inputs: &LaunchInputs,
    context: PlanContext,
) -> (Plan, AWSMachinePoolSpec) {
    let mut plan = Builder::new(context, scaling_group::CONDITION);
    let mut spec = input.spec.clone();
    let mut record = Record::of(context.ledger);
    let found = ownership::survey(input, &plan);
    if let Some(message) = found.refusal {
        plan.report(Level::Problem, NAME_IN_USE, message);
        let next = plan.observed().observed_at + 2 * RESYNC_PAUSE;
        plan.observe_at(next);
        return (plan.plan, spec);
    }
    let users = own_tags(input, cluster, &mut plan);

    let template = launch_template::ensure(
        input,
        cluster,
        launch_inputs,
        &mut plan,
        &mut record,
        &found,
    );
    plan.switch_to(scaling_group::CONDITION);
    match plan.claim(scaling_group::SLOT, found.group) {
        Some(group) if group.deleting => {
            plan.wait(format!(
                "someone is deleting the Auto Scaling group {}; it is replaced once it is gone",
                group.id
            ));
            plan.watch(&group.id, true);
        }
        Some(group) => {
            if !group.arn.is_empty() {
                spec.provider_id = Some(group.arn.clone());
            }
            roster::fill(
                &launch_inputs.instances,
                &mut plan,
                &mut spec.provider_id_list,
                group,
            );
            let is_current = template.is_current;
            let before = maintain(
                input,
                cluster,
                launch_inputs,
                &mut plan,
                &mut record,
                group,
                &template.id,
            );
            refresh::follow(input, &mut plan, &mut record, group, is_current, &before);
        }
        None => {
            scaling_group::create(
                input,
                cluster,
                launch_inputs,
                &mut plan,
                &mut record,
                &template,
            );
            // A new group starts from the newest version, but one that listings do not show yet may not have.
            if plan.is_first_request(scaling_group::SLOT) {
                record.refresh = None;
            }
        }
    }

    retire_tags(input, &mut plan, &users, template.is_current);
    plan.plan.ledger.pool = Some(Box::new(record));
    (plan.plan, spec)
}

/// Returns the user's tags, and notes their keys and those that CAPA last applied as the ones to keep in sync.
pub(crate) fn own_tags(input: &Input, cluster: &OwnerCluster, plan: &mut Builder) -> Tags {
    let users = input.user_tags(cluster);
    plan.own_tag_keys(ALL_SLOTS, input.last_applied);
    plan.own_tag_keys(ALL_SLOTS, &users);
    users
}

/// Ends a plan that began with [`own_tags`]. `is_current` says that the launch template has them.
pub(crate) fn retire_tags(input: &Input, plan: &mut Builder, users: &Tags, is_current: bool) {
    plan.retire_tag_keys([(ALL_SLOTS.to_owned(), users)]);
    if users != input.last_applied && is_current && plan.is_idle() {
        let text = serde_json::json!(users).to_string();
        plan.plan.annotations.insert(keys::LAST_APPLIED_TAGS, text);
    }
}

/// Returns the steps that must come before a refresh.
fn maintain(
    input: &Input,
    cluster: &OwnerCluster,
    launch_inputs: &LaunchInputs,
    plan: &mut Builder,
    record: &mut Record,
    group: &ScalingGroup,
    template: &Id<LaunchTemplate>,
) -> Vec<String> {
    ownership::note(record, group);
    let mut change =
        scaling_group::compare(input, cluster, launch_inputs, plan, record, group, template);
    // Adoption writes nothing, so a group that CAPA created gets the drain hook with its first change.
    record.guarded |=
        change.is_some() || group.desired != input.owner.replicas || record.refresh.is_some();

    let mut before = hooks::sync(input, plan, record, group);
    let chosen = drain::choose(input, plan, record, group, &mut change);
    plan.switch_to(scaling_group::CONDITION);
    before.extend(scaling_group::update(plan, group, change, &before));
    drain::proceed(input, launch_inputs, plan, record, group, &chosen, &before);

    plan.switch_to(scaling_group::CONDITION);
    scaling_group::suspend(input, plan, group);
    let tags = input.tags(cluster);
    plan.sync_tags(
        group,
        vec![group.id.to_string()],
        scaling_group::SLOT,
        &tags,
    );
    roster::follow(launch_inputs, plan, group);
    before
}

pub(crate) fn observe_again(plan: &mut Builder) {
    let next = plan.observed().observed_at + RESYNC_PAUSE;
    plan.observe_at(next);
}

/// Whole seconds of a Go duration.
pub(crate) fn seconds(field: &str, text: &Option<String>, unset: i32) -> Result<i32, String> {
    let Some(text) = crate::given(text) else {
        return Ok(unset);
    };
    capra_api::duration::seconds(text)
        .map(crate::narrow)
        .ok_or_else(|| {
            format!("{field}: {text:?} is not a duration. Write one such as 300s or 10m")
        })
}
