//! Fetches what only a launch needs: bootstrap data, the image, and the facts that choose a zone.

use capra_api::keys;
use capra_engine::{Account, observe};
use capra_plan::aws::Sensitive;
use capra_plan::core::ledger::Ledger;
use capra_plan::infra::machine::{
    AwaitedData, Bootstrap, LaunchInputs, Siblings, WAITING_FOR_DATA, to_presign,
};

use crate::cache::Cache;
use crate::object::{AwsMachine, is_standby, secret_value};
use crate::reconcilers::early_exit::{Blocked, EarlyExit};
use crate::reconcilers::machine::{MachineReconciler, MachineScope};
use crate::reconcilers::session::Session;
use crate::runtime::{ReconcileContext, Reconciler};
use crate::store::{Key, ObjectKind};

/// `bootstrap` is `None` for an early launch.
pub async fn fetch(
    session: &mut Session,
    ctx: &ReconcileContext<MachineReconciler>,
    account: &Account,
    scope: &MachineScope,
    ledger: &Ledger,
    bootstrap: Option<Bootstrap>,
) -> Result<LaunchInputs, EarlyExit> {
    let (object, context) = (&ctx.object, &ctx.shared);
    let cluster = scope
        .objects
        .infrastructure
        .as_ref()
        .ok_or(EarlyExit::Idle)?;
    let (is_early, bootstrap) = (bootstrap.is_none(), bootstrap.unwrap_or_default());
    let input = scope.input(object);
    let image = observe::image(account, &input).await;
    let image = image.map_err(|error| session.read_failed(ctx, "spec.ami", &error))?;
    let launch_inputs = observe::launch_inputs(account, &input, bootstrap, image).await;
    let launch_inputs =
        launch_inputs.map_err(|(field, error)| session.read_failed(ctx, field, &error))?;
    let wanted = to_presign(&input, &launch_inputs.bootstrap, ledger)
        .map_err(|message| Blocked::problem("InstanceProvisionFailed", message))?;
    let presigned_url = match wanted {
        Some((stored, lifetime)) => {
            let field = "the AWSCluster's spec.s3Bucket.presignedURLDuration";
            let url = observe::presigned_url(account, &stored, lifetime).await;
            Some(url.map_err(|error| session.read_failed(ctx, field, &error))?)
        }
        None => None,
    };
    Ok(LaunchInputs {
        is_early,
        presigned_url,
        siblings: cluster
            .meta
            .is_set(keys::SPREAD_MACHINES)
            .then(|| siblings(&context.cache.read(), object, &scope.objects.key)),
        secrets_endpoint: context.settings.secrets_endpoint.clone(),
        parameters_endpoint: context.settings.parameters_endpoint.clone(),
        ..launch_inputs
    })
}

/// The machine's data, if its instance may have it now.
pub async fn due_data(
    ctx: &ReconcileContext<MachineReconciler>,
    scope: &MachineScope,
) -> Result<Bootstrap, EarlyExit> {
    let secret = Key::new(&ctx.object.meta.namespace, scope.data_secret()?);
    bootstrap_data(ctx, secret).await
}

/// The same for an instance that exists, and so must be looked after whatever keeps its data away.
pub async fn awaited_data(
    session: &mut Session,
    ctx: &ReconcileContext<MachineReconciler>,
    scope: &MachineScope,
) -> Result<AwaitedData, EarlyExit> {
    match due_data(ctx, scope).await {
        Err(EarlyExit::Blocked(it)) => {
            let retry = it.retry.map(|delay| ctx.shared.clock.now() + delay);
            session.driver.due = session.driver.due.into_iter().chain(retry).min();
            Ok(Err((it.level, it.message)))
        }
        other => other.map(Ok),
    }
}

/// Reads from the API server each time, since caching Secrets would put all of them in memory.
pub async fn bootstrap_data<R: Reconciler>(
    ctx: &ReconcileContext<R>,
    key: Key,
) -> Result<Bootstrap, EarlyExit> {
    let secret = ctx.shared.store.get(ObjectKind::Secret, &key).await?;
    let secret = secret.ok_or_else(|| {
        Blocked::waiting(
            WAITING_FOR_DATA,
            format!("the bootstrap Secret {key} does not exist"),
        )
        .retrying(5)
    })?;
    let data = secret_value(&secret, "value").filter(|data| !data.is_empty());
    let lacking = || {
        Blocked::problem(
            WAITING_FOR_DATA,
            format!(
                "the bootstrap Secret {key} has nothing under the key value. Put the data there"
            ),
        )
    };
    Ok(Bootstrap {
        data: Sensitive(data.ok_or_else(|| lacking().retrying(10))?),
        is_ignition: secret_value(&secret, "format").is_some_and(|format| format == b"ignition"),
    })
}

fn siblings(cache: &Cache, this: &AwsMachine, cluster: &Key) -> Siblings {
    let role = |machine: &AwsMachine| machine.meta.labels.contains_key(keys::CONTROL_PLANE);
    let mut siblings = Siblings::default();
    for other in cache.machines_of(cluster).filter(|other| {
        other.meta.uid != this.meta.uid
            && !is_standby(other)
            && !other.meta.is_deleting()
            && role(other) == role(this)
    }) {
        let chosen = other
            .ledger
            .as_ref()
            .and_then(|ledger| ledger.placement.as_ref())
            .map(|placement| &placement.zone);
        match other
            .status
            .as_ref()
            .and_then(|status| status.failure_domain.as_ref())
            .or(chosen)
        {
            Some(zone) => *siblings.placed.entry(zone.clone()).or_default() += 1,
            None => {
                siblings.ahead +=
                    usize::from(other.meta.creation_order() < this.meta.creation_order())
            }
        }
    }
    siblings
}
