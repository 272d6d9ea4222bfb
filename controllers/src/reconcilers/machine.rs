//! Reconciles an AWSMachine.

mod console;
mod scope;
mod standby;

use std::sync::Arc;

use capra_api::condition::Condition;
use capra_api::keys;
use capra_api::machine::{AWSMachineSpec, AWSMachineStatus};
use capra_engine::observe;
use capra_plan::aws::{Instance, InstanceState};
use capra_plan::infra::machine::{self as plan, INSTANCE_READY, MachinePlanner, batch, diagnosis};

use self::console::{Console, ConsoleWatch};
pub use self::scope::MachineScope;
use self::scope::Start;
use super::early_exit::{Blocked, EarlyExit};
use super::session::Session;
use super::{identity, launch_inputs};
use crate::cache::{Cache, Table, eks, related, sources};
use crate::object::AwsMachine;
use crate::runtime::limiter::Priority;
use crate::runtime::registry::Watches;
use crate::runtime::{Next, ReconcileContext, Reconciler};
use crate::store::{Key, ObjectKind};

#[derive(Default)]
pub struct MachineReconciler {
    session: Session,
    console: Option<Box<ConsoleWatch>>,
}

impl Reconciler for MachineReconciler {
    type Spec = AWSMachineSpec;
    type Status = AWSMachineStatus;

    const KIND: ObjectKind = ObjectKind::AWSMachine;
    const NAME: &'static str = "awsmachine";
    const FINALIZER: &'static str = keys::FINALIZER_MACHINE;

    fn watches(watches: &mut Watches) {
        watches.owns(sources::AWS_MACHINES);
        watches.on_each(sources::cluster_inputs(), |cache, it| {
            related::aws_machines(cache, it)
        });
        watches.on(sources::MACHINES, |_, change| change.aws_machines.clone());
        watches.on(sources::AWS_CLUSTERS, |cache, change| {
            if !change.concerns_members {
                return vec![];
            }
            let is_at_work = |it: &AwsMachine| {
                it.meta.is_deleting() || plan::has_begun(&it.spec, it.ledger.as_ref())
            };
            let machines = (cache.machines_of(&change.cluster))
                .filter(|it| !change.is_building || is_at_work(it));
            machines.map(|it| it.meta.key()).collect()
        });
        watches.on(eks::CONTROL_PLANES, |cache, change| {
            match change.concerns_members {
                true => related::aws_machines(cache, std::slice::from_ref(&change.cluster)),
                false => vec![],
            }
        });
    }

    fn table(cache: &Cache) -> &Table<AWSMachineSpec, AWSMachineStatus> {
        &cache.aws_machines
    }

    fn conditions(status: &mut AWSMachineStatus) -> &mut Vec<Condition> {
        &mut status.conditions
    }

    fn is_ready(status: &AWSMachineStatus) -> bool {
        status.ready == Some(true)
    }

    fn priority(object: &AwsMachine) -> Priority {
        let state = (object.status.as_ref()).and_then(|it| it.instance_state.as_deref());
        let is_under_way = match object.meta.is_deleting() {
            true => state == Some(InstanceState::ShuttingDown.as_str()),
            false => provider_id(object).is_some(),
        };
        match is_under_way {
            true => Priority::InProgress,
            false => Priority::New,
        }
    }

    async fn reconcile(&mut self, ctx: &mut ReconcileContext<Self>) -> Next {
        let outcome = self.try_reconcile(ctx).await;
        // A machine that is paused, or may no longer use its identity, must send no request.
        if !matches!(
            outcome,
            Ok(()) | Err(EarlyExit::Store(_) | EarlyExit::Retry(_))
        ) {
            self.console = None;
        }
        let has_instance = ctx
            .object
            .status
            .as_ref()
            .is_some_and(|status| status.instance_state.is_some());
        self.session
            .conclude(
                ctx,
                outcome,
                if has_instance { &[] } else { &[INSTANCE_READY] },
            )
            .await
    }
}

impl MachineReconciler {
    async fn try_reconcile(&mut self, ctx: &mut ReconcileContext<Self>) -> Result<(), EarlyExit> {
        let (object, context) = (ctx.object.clone(), ctx.shared.clone());
        let (meta, deleting) = (&object.meta, object.meta.is_deleting());
        let scope = MachineScope::gather(ctx).await?;
        let facts = &scope.machine.facts;
        (self.console).take_if(|_| facts.has_node || facts.deleting || deleting);
        if facts.standby {
            Box::pin(standby::give_way(ctx, &scope)).await?;
        }
        refuse_copy(&context.cache.read(), &object)?;
        let mut ledger = scope.ledger(&object)?;
        let infrastructure = scope.objects.infrastructure.as_deref();
        let credentials = identity::of_machine(ctx, infrastructure, &mut ledger).await?;

        let mut planner = MachinePlanner::new(scope.input(&object), deleting, &meta.uid, &ledger);
        let accounts = (self
            .session
            .observe(ctx, credentials, &mut ledger, &planner))
        .await?;
        let (account, observed) = (&accounts.own, &self.session.driver.memory.observed);
        let is_live = |instance: &Instance| !instance.state.is_ending();
        if deleting && observed.all().any(is_live) && !ctx.ticket.take(&account.terminations) {
            return Err(EarlyExit::Queued);
        }
        if planner.input.wants_launch(&meta.uid, &ledger, observed) {
            let start = scope.admit_launch(&object)?;
            if !ctx.ticket.take(&account.launches) {
                return Err(EarlyExit::Queued);
            }
            let data = match start {
                Start::WithData => Some(launch_inputs::due_data(ctx, &scope).await?),
                Start::Early => None,
            };
            let can_wait =
                || plan::secret_store(&planner.input, &data.clone().unwrap_or_default()).is_some();
            let is_fresh = !plan::has_begun(&object.spec, Some(&ledger));
            if facts.runs_api_server() && is_fresh && can_wait() {
                let outcome = standby::use_or_provide(ctx, &scope, &planner.input, &ledger);
                // What was observed before a handover lacks the instance.
                (Box::pin(outcome).await).inspect_err(|_| self.session.driver.reset())?;
            }
            planner.awaited_data = data.clone().map(Ok);
            let inputs =
                launch_inputs::fetch(&mut self.session, ctx, account, &scope, &ledger, data);
            planner.launch_inputs = Some(inputs.await?);
        }
        let may_wait = planner.launch_inputs.is_some() || ledger.awaited_prefix.is_some();
        if may_wait && planner.awaited_data.is_none() && !deleting {
            let data = launch_inputs::awaited_data(&mut self.session, ctx, &scope);
            planner.awaited_data = Some(data.await?);
        }
        let references = match planner.input.machine.deleting {
            true => &[][..],
            false => &object.spec.additional_security_groups,
        };
        let groups = observe::security_groups(account, references).await;
        let groups = groups.map_err(|it| {
            self.session
                .read_failed(ctx, "spec.additionalSecurityGroups", &it)
        })?;
        planner.input.matched_groups = &groups;
        if let Some(inputs) = &mut planner.launch_inputs {
            let (environment, memory) =
                (context.accounts.environment(), &self.session.driver.memory);
            let planning = environment.context(&meta.uid, &ledger, memory);
            if let Some(candidate) = batch::candidate(&planner.input, inputs, planning) {
                self.session.turn = account.batches.turn(candidate).await.map(Arc::new);
                inputs.batch = self.session.turn.as_ref().and_then(|it| it.member.clone());
                // The turn before may have found a zone to be full.
                inputs.refusals = account.refusals();
            }
        }

        let writes = &context.machine_writes;
        let rest = (self
            .session
            .converge(ctx, &accounts, writes, ledger, &planner))
        .await?;
        if rest.finished {
            if let Some(message) = plan::leftover(&rest.ledger) {
                ctx.event(true, plan::LEFT_BEHIND, &message);
            }
            return Err(EarlyExit::Release);
        }
        let (memory, stored) = (&self.session.driver.memory, ctx.status());
        let unjoined = diagnosis::unjoined(&planner.input, &rest.ledger, &memory.observed);
        self.console.take_if(|_| unjoined.is_none());
        let reading = unjoined.and_then(|instance| {
            let console = Console {
                account: account.clone(),
                instance: instance.clone(),
                has_agent: rest.ledger.host_agent.is_some(),
            };
            let start = || Box::new(ConsoleWatch::new(&stored, context.store.now()));
            (self.console.get_or_insert_with(start)).keep(ctx, &scope.objects.key, console)
        });
        let mut status = plan::status(&planner.input, &rest, memory, &stored);
        diagnosis::show(&mut status, facts.has_node, reading.as_ref());
        Ok(ctx.save_status(status, false).await?)
    }
}

fn refuse_copy(cache: &Cache, object: &AwsMachine) -> Result<(), EarlyExit> {
    match conflicting_owner(cache, object) {
        None => Ok(()),
        Some(_) if object.meta.is_deleting() => Err(EarlyExit::Release),
        Some(conflicting) => {
            let message = format!(
                "spec.providerID: the AWSMachine {conflicting} has that instance. Remove the field"
            );
            Err(Blocked::problem("InstanceProvisionFailed", message)
                .retrying(30)
                .into())
        }
    }
}

fn provider_id(object: &AwsMachine) -> Option<&str> {
    (object.spec.provider_id.as_deref()).filter(|id| !id.is_empty())
}

/// The AWSMachine that this one is a copy of. A copy has its `providerID`, but no ledger of its own.
fn conflicting_owner(cache: &Cache, object: &AwsMachine) -> Option<Key> {
    let id = provider_id(object).filter(|_| object.ledger.is_none())?;
    let is_older = |other: &&Arc<AwsMachine>| {
        other.ledger.is_some() || other.meta.creation_order() < object.meta.creation_order()
    };
    (cache.with_provider_id(ObjectKind::AWSMachine, id))
        .filter_map(|key| cache.aws_machines.get(key))
        .find(is_older)
        .map(|other| other.meta.key())
}
