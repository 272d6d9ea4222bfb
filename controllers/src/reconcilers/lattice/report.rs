//! Gathers what a LatticeCluster's status is made of, and stores it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use capra_api::lattice::{
    HostStage, LatticeCluster, LatticeClusterSpec, LatticeClusterStatus, Phase, State,
};
use capra_engine::observe;
use capra_plan::Moment;
use capra_plan::core::conditions::{self, READY};
use capra_plan::core::graph::Level;
use capra_plan::lattice as plan;
use capra_plan::lattice::status::{
    self as installation, Decision, HostInput, INSTALLED, Instance, Machine, SPEC_ACCEPTED,
    StatusInput, WorkloadStatus,
};
use serde_json::json;
use tokio::time::timeout;

use super::children::LatticeScope;
use super::images::{ImageWatch, Wanted};
use super::{LatticeReconciler, checks};
use crate::context::Context;
use crate::object::AwsMachine;
use crate::runtime::{Next, ReconcileContext};
use crate::store::{Key, ObjectKind, StoreError};
use crate::workload::{PollSpec, WorkloadPoller};

/// The size of an instance type is a detail, which must not keep the rest of the status waiting.
const SIZE_TIMEOUT: Duration = Duration::from_secs(5);
const SIZE_RETRY: Duration = Duration::from_secs(60);

type Member = (String, Machine, Option<Arc<AwsMachine>>);

pub(super) fn members(context: &Context, cluster: &Key) -> Vec<Member> {
    let cache = context.cache.read();
    let member = |(key, machine): (&Key, &Machine)| {
        let name = machine.infrastructure.as_deref();
        let instance =
            name.and_then(|name| cache.aws_machines.get(&Key::new(&key.namespace, name)));
        (
            key.name.clone(),
            machine.clone(),
            instance.filter(|it| it.fault.is_none()).cloned(),
        )
    };
    cache.hosts_of(cluster).map(member).collect()
}

impl LatticeReconciler {
    /// Returns when the status next changes by itself.
    pub(super) async fn report(
        &mut self,
        ctx: &mut ReconcileContext<Self>,
        scope: &LatticeScope,
        decision: Decision,
    ) -> Next {
        let context = ctx.shared.clone();
        let (parent, live) = (&scope.parent, scope.live.as_slice());
        let cluster = scope.own_cluster().filter(|it| !it.paused && !it.deleting);
        let is_kept =
            cluster.is_some() && matches!(decision, Decision::Following | Decision::Stuck(..));
        let is_reachable = is_kept && cluster.is_some_and(|it| it.initialized);
        let polled = if is_reachable {
            self.leaving_since = None;
            let poll_spec = PollSpec {
                service: plan::endpoints_service(parent, live),
                host_network: plan::addons(parent, live).iter().find_map(|chart| {
                    Some(Key::new(&chart.namespace, chart.host_network_deployment?))
                }),
                gitops: parent.spec.gitops.is_some(),
                only_certificates: false,
                installing: !installation::is_installed(live),
            };
            self.poll(ctx, scope, poll_spec)
        } else {
            if self.leaving_since.is_none() {
                self.poller = None;
            }
            None
        };
        let members = scope
            .own_cluster()
            .map_or(Vec::new(), |_| members(&context, &scope.cluster));
        let sizes_due = self.learn_sizes(&context, scope, &members, is_kept).await;
        let hosts = Vec::from_iter(members.iter().map(|(name, machine, instance)| HostInput {
            name,
            machine,
            instance: instance.as_ref().map(|it| Instance {
                spec: &it.spec,
                status: it.status.as_ref(),
            }),
        }));
        let last = ctx.status();
        let missing_images = self.images.as_ref().and_then(ImageWatch::output);
        let assessment = installation::assess(StatusInput {
            parent,
            decision,
            live,
            hosts: &hosts,
            sizes: &self.sizes,
            validations: self.checks.validations().unwrap_or(last.validations),
            objection: self.checks.objection(),
            polled: polled.as_ref(),
            missing_images: missing_images.as_ref(),
            now: context.store.now(),
        });
        let status = assessment.status;
        // AWS keeps the images of EKS.
        match is_reachable && !parent.spec.is_eks() {
            true => self.watch_images(ctx, scope, &status),
            false => self.images = None,
        }
        // Mark the Cluster before saving the status: the mark keeps a cancellation from deleting it.
        let is_new = status.state == Some(State::Installed) && !installation::is_installed(live);
        let mut holds_for = assessment.holds_for;
        if is_kept && is_new {
            // No watch reports the mark, and the children lose what only an installation needs.
            holds_for = Some(Duration::ZERO);
            let mark = json!({"metadata": {"annotations": {INSTALLED: "true"}}});
            context
                .store
                .patch(ObjectKind::Cluster, &scope.cluster, &mark)
                .await?;
        }
        let entered = status.state.filter(|state| Some(*state) != last.state);
        ctx.save_status(status, false).await?;
        if let Some(state) = entered {
            ctx.event(false, "StateChanged", &format!("the state is now {state}"));
        }
        let deadline = holds_for.map(|left| context.clock.now() + left);
        Ok(deadline.into_iter().chain(sizes_due).min())
    }

    fn watch_images(
        &mut self,
        ctx: &ReconcileContext<Self>,
        scope: &LatticeScope,
        status: &LatticeClusterStatus,
    ) {
        let mut stages = status.hosts.iter().flat_map(|it| it.by_stage.keys());
        let spec = LatticeClusterSpec {
            provider: scope.parent.spec.provider.clone(),
            ..LatticeClusterSpec::default()
        };
        let wanted = Wanted {
            parent: LatticeCluster::new(&scope.cluster.name, spec),
            machines: plan::next_machines(&scope.parent, &scope.live),
            is_urgent: stages.any(|it| it != HostStage::Done.as_str()),
        };
        ImageWatch::keep(&mut self.images, ctx, &scope.cluster, wanted);
    }

    /// Keeps the workload cluster polled with this spec. Returns the last poll's result.
    pub(super) fn poll(
        &mut self,
        ctx: &ReconcileContext<Self>,
        scope: &LatticeScope,
        poll_spec: PollSpec,
    ) -> Option<WorkloadStatus> {
        WorkloadPoller::keep(&mut self.poller, ctx, &scope.cluster, poll_spec).output()
    }

    /// Returns when to ask again, if a size is still missing.
    async fn learn_sizes(
        &mut self,
        context: &Context,
        scope: &LatticeScope,
        members: &[Member],
        may_ask: bool,
    ) -> Option<Moment> {
        // Sizes never change, so after a restart they are taken from the last status.
        let listed = scope
            .parent
            .status
            .iter()
            .flat_map(|it| &it.hosts)
            .flat_map(|it| &it.items);
        // A host agent's figures may have stood in for them, and the kernel sees less than the type's memory.
        let is_from_aws = |name: &String, memory| {
            let mut named = members.iter().filter(|(it, ..)| it == name);
            named.any(|(.., instance)| {
                let status = instance.as_ref().and_then(|it| it.status.as_ref());
                status.is_some_and(|it| it.host_report.iter().all(|it| it.memory_mib != memory))
            })
        };
        let listed = listed.filter(|it| is_from_aws(&it.name, it.inventory.memory_mib));
        self.sizes.extend(listed.filter_map(|host| {
            let it = &host.inventory;
            Some((it.instance_type.clone()?, it.cpus.zip(it.memory_mib)?))
        }));
        let types = members
            .iter()
            .flat_map(|(.., instance)| instance)
            .map(|it| {
                let launched = it.status.as_ref().and_then(|it| it.instance_type.as_ref());
                launched.unwrap_or(&it.spec.instance_type).clone()
            });
        let missing = BTreeSet::from_iter(types.filter(|name| !self.sizes.contains_key(name)));
        if missing.is_empty() || !may_ask {
            return None;
        }
        if context.clock.now() < self.sizes_due {
            return Some(self.sizes_due);
        }
        let sizes = &mut self.sizes;
        let learning = async {
            let account = checks::account(context, &scope.parent, None).await.ok()?;
            // Learning the account ID puts these reads under that account's rate limits.
            observe::account_id(&account).await.ok()?;
            for name in missing {
                let found = observe::named_type(&account, &name).await.ok()??;
                sizes.insert(name, (found.vcpus.into(), found.memory_mib));
            }
            Some(())
        };
        if let Ok(Some(())) = timeout(SIZE_TIMEOUT, learning).await {
            return None;
        }
        self.sizes_due = context.clock.now() + SIZE_RETRY;
        Some(self.sizes_due)
    }
}

/// Reports why the status cannot be worked out now. An installed cluster keeps the rest of its status.
pub async fn interruption(
    ctx: &mut ReconcileContext<LatticeReconciler>,
    reason: &str,
    message: &str,
) -> Result<(), StoreError> {
    let mut status = ctx.status();
    let type_ = if status.state == Some(State::Installed) {
        SPEC_ACCEPTED
    } else {
        (status.state, status.phase, status.message) =
            (Some(State::Error), Phase::Failed, Some(message.into()));
        READY
    };
    conditions::set(
        &mut status.conditions,
        conditions::at_level(type_, Level::Problem, reason, message),
    );
    status
        .conditions
        .retain(|it| it.type_ != installation::RECONCILING);
    conditions::set(
        &mut status.conditions,
        conditions::new(installation::STALLED, true, reason, message),
    );
    status.observed_generation = Some(ctx.object.meta.generation);
    ctx.save_status(status, false).await
}
