//! Creates the AWSMachines of standby instances, and hands each instance to one later machine.
//!
//! The taker first writes its name on the standby's AWSMachine, under a precondition, and then the instance
//! into its own. The standby does nothing in AWS while it bears that name, and goes once the taker has the instance.

use std::sync::Arc;
use std::time::Duration;

use capra_api::keys;
use capra_api::object::annotate;
use capra_plan::aws::InstanceState;
use capra_plan::core::ledger::Ledger;
use capra_plan::infra::machine::standby::{self as plan, Standby};
use capra_plan::infra::machine::{Input, batch, has_begun};
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::{MachineReconciler, MachineScope, provider_id};
use crate::object::AwsMachine;
use crate::reconcilers::early_exit::EarlyExit;
use crate::runtime::ReconcileContext;
use crate::runtime::registry::Origin;
use crate::store::{Key, ObjectKind};

const KIND: ObjectKind = ObjectKind::AWSMachine;
/// How often a standby looks whether its taker has finished.
const PAUSE: Duration = Duration::from_secs(2);
/// How long a deleted standby is given to ask for its instance's termination.
const TERMINATION: Duration = Duration::from_secs(5);
/// An instance gives up waiting after an hour, and a stored status may be too old to show that.
const LIFETIME: SignedDuration = SignedDuration::from_mins(50);

type Context = ReconcileContext<MachineReconciler>;

pub fn of(object: &AwsMachine) -> Option<Standby> {
    serde_json::from_str(object.meta.annotation(keys::STANDBY)?).ok()
}

/// The name of the AWSMachine that is taking a standby's instance over.
fn taker(standby: &AwsMachine) -> Option<&str> {
    standby.meta.annotation(keys::TAKEN_BY)
}

fn wanted_count(scope: &MachineScope) -> usize {
    let cluster = scope.objects.cluster().filter(|it| !it.deleting);
    let infrastructure = cluster.and(scope.objects.infrastructure.as_ref());
    let count = infrastructure.and_then(|it| it.meta.annotation(keys::STANDBY_COUNT));
    count.and_then(|it| it.parse().ok()).unwrap_or(0)
}

/// For a control-plane machine that has not begun its launch. It returns normally if the machine should launch its own instance.
pub async fn use_or_provide(
    ctx: &mut Context,
    scope: &MachineScope,
    input: &Input<'_>,
    ledger: &Ledger,
) -> Result<(), EarlyExit> {
    let standbys = {
        let cache = ctx.shared.cache.read();
        let machines = cache.machines_of(&scope.objects.key);
        Vec::from_iter(machines.filter_map(|it| Some((of(it)?, it.clone()))))
    };
    if scope.objects.boots_early() {
        if standbys.is_empty() {
            provide(ctx, scope, input).await;
        }
        return Ok(());
    }
    let usable = standbys.iter().filter_map(|(standby, it)| {
        let is_free = taker(it).is_none() && !it.meta.is_deleting();
        let is_fit =
            provider_id(it).is_some() && !is_spent(ctx, it) && standby.suits(&it.spec, input);
        let ledger = plan::taken_over(it.ledger.as_ref()?, ledger)?;
        (is_fit && (is_free || taker(it) == Some(input.name))).then_some((it, ledger))
    });
    // A handover that was interrupted is finished before another begins.
    match usable.max_by_key(|(it, _)| taker(it).is_some()) {
        Some((standby, ledger)) => take_over(ctx, standby, ledger).await,
        None => make_room(ctx, &standbys, input).await,
    }
}

async fn take_over(
    ctx: &mut Context,
    standby: &AwsMachine,
    ledger: Ledger,
) -> Result<(), EarlyExit> {
    // The precondition also proves that a name which is already there has not been withdrawn.
    let (key, version) = (standby.meta.key(), &standby.meta.resource_version);
    let mark = json!({"metadata": {"resourceVersion": version, "annotations": {keys::TAKEN_BY: ctx.object.meta.name}}});
    let marked = ctx.shared.store.patch(KIND, &key, &mark).await?;
    (ctx.shared).store_update(KIND, &key, Some(&marked), Origin::Reply);
    let mut patch = json!({"spec": {"providerID": standby.spec.provider_id, "instanceID": standby.spec.instance_id}});
    annotate(&mut patch, keys::LEDGER, ledger.annotation());
    // Without these, a tag or a security group that has left the spec meanwhile would stay.
    for name in [
        keys::LAST_APPLIED_TAGS,
        keys::LAST_APPLIED_VOLUME_TAGS,
        keys::LAST_APPLIED_GROUPS,
    ] {
        if let Some(value) = standby.meta.annotation(name) {
            annotate(&mut patch, name, value);
        }
    }
    ctx.claim(patch).await?;
    ctx.event(
        false,
        "Adopted",
        &format!("took over the instance of {}", key.name),
    );
    Err(EarlyExit::Retry(ctx.shared.clock.now()))
}

/// Deletes the standbys that were meant for a machine which cannot use them, since they could hold the last of the account's quota.
async fn make_room(
    ctx: &Context,
    standbys: &[(Standby, Arc<AwsMachine>)],
    input: &Input<'_>,
) -> Result<(), EarlyExit> {
    let mut outcome = Ok(());
    for (standby, it) in standbys {
        if standby.is_in_zone_of(input) && taker(it).is_none() && !it.meta.is_deleting() {
            ctx.shared.store.delete(KIND, &it.meta.key()).await?;
            outcome = Err(EarlyExit::Retry(ctx.shared.clock.now() + TERMINATION));
        }
    }
    outcome
}

/// A standby only saves time, so the machine goes on whether or not they can be created.
async fn provide(ctx: &Context, scope: &MachineScope, first: &Input<'_>) {
    let Some(cluster) = &scope.objects.infrastructure else {
        return;
    };
    let domains = (cluster.status.as_ref()).map(|it| it.failure_domains.clone());
    let standbys = Standby::beside(first, &domains.unwrap_or_default(), wanted_count(scope));
    let (meta, kind) = (&ctx.object.meta, ObjectKind::AWSCluster);
    let mut labels = meta.labels.clone();
    labels.retain(|key, _| [keys::WATCH_FILTER, keys::LATTICE_CLUSTER].contains(&key.as_str()));
    labels.insert(keys::CLUSTER_NAME.into(), scope.objects.key.name.clone());
    for (index, standby) in standbys.iter().enumerate() {
        let object = json!({
            "apiVersion": KIND.api_version(),
            "kind": KIND.name(),
            "metadata": {
                "namespace": meta.namespace,
                "name": format!("{}-standby-{index}", meta.name),
                "labels": labels,
                "annotations": {keys::STANDBY: json!(standby).to_string()},
                "ownerReferences": [{
                    "apiVersion": kind.api_version(), "kind": kind.name(),
                    "name": cluster.meta.name, "uid": cluster.meta.uid,
                }],
            },
            "spec": batch::as_written(first.spec),
        });
        if let Err(error) = ctx.shared.store.create(KIND, &object).await {
            tracing::info!(%error, "a standby was not created");
        }
    }
}

/// Whether the instance no longer waits for data, or may stop before a machine could give it any.
fn is_spent(ctx: &Context, standby: &AwsMachine) -> bool {
    let state = (standby.status.as_ref()).and_then(|it| it.instance_state.as_deref());
    let usable = [InstanceState::Pending, InstanceState::Running].map(InstanceState::as_str);
    let created = standby.meta.creation_timestamp.parse();
    state.is_some_and(|it| !usable.contains(&it))
        || created.is_ok_and(|it| ctx.shared.store.now().duration_since(it) > LIFETIME)
}

/// For a standby. It returns normally only while the instance is the standby's own to keep or to terminate.
pub async fn give_way(ctx: &mut Context, scope: &MachineScope) -> Result<(), EarlyExit> {
    let (object, key) = (ctx.object.clone(), ctx.object.meta.key());
    let name = taker(&object);
    // The taker is read from the API server, since the cache may lack its last write.
    let taker = match name {
        Some(name) => {
            ctx.shared
                .store
                .get(KIND, &Key::new(&key.namespace, name))
                .await?
        }
        None => None,
    };
    let taker = taker.as_ref().map(AwsMachine::parse);
    let is_taken = provider_id(&object).is_some_and(|id| {
        let cache = ctx.shared.cache.read();
        cache.with_provider_id(KIND, id).any(|it| *it != key)
            || taker.as_ref().is_some_and(|it| provider_id(it) == Some(id))
    });
    let may_take =
        |it: &AwsMachine| !it.meta.is_deleting() && !has_begun(&it.spec, it.ledger.as_ref());
    if !is_taken && taker.as_ref().is_some_and(may_take) {
        return Err(EarlyExit::Retry(ctx.shared.clock.now() + PAUSE));
    }
    if !is_taken && name.is_some() {
        ctx.claim(json!({"metadata": {"annotations": {keys::TAKEN_BY: Value::Null}}}))
            .await?;
    }
    let is_unwanted = is_taken || is_spent(ctx, &object) || wanted_count(scope) == 0;
    match object.meta.is_deleting() {
        true if is_taken => Err(EarlyExit::Release),
        false if is_unwanted => {
            ctx.shared.store.delete(KIND, &key).await?;
            Err(EarlyExit::Idle)
        }
        _ => Ok(()),
    }
}
