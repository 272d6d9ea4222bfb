//! A control-plane instance's membership of the cluster's load balancers.

use std::collections::BTreeSet;

use super::{Input, NamedBalancer};
use crate::aws::*;
use crate::core::builder::Builder;
use crate::core::graph::ConditionKind;
use crate::given;
use crate::infra::network::subnet;

const CONDITION: ConditionKind = ConditionKind {
    type_: "ELBAttached",
    started: "WaitingForInstance",
    failed: "ELBAttachFailed",
    field: "the control plane load balancer",
};

/// The name under which the wait for open connections is timed.
const DRAIN: &str = "drain";

fn target<'g>(group: &'g TargetGroup, instance: &Id<Instance>) -> Option<&'g Target> {
    group
        .targets
        .iter()
        .flatten()
        .find(|target| target.instance == *instance)
}

pub(super) fn sync(input: &Input, plan: &mut Builder, instance: &Instance) {
    if !input.machine.runs_api_server() {
        return;
    }
    plan.switch_to(CONDITION);
    if instance.state == InstanceState::Pending {
        return plan.wait("only a running instance can be registered".into());
    }
    if input.machine.deleting || instance.state != InstanceState::Running {
        deregister(plan, instance);
        return plan.wait("the instance is kept out of the load balancer".into());
    }
    let balancers = input.balancers();
    for id in &balancers.target_groups {
        join_group(plan, id, instance);
    }
    for name in &balancers.classic {
        join_classic(input, plan, name, instance);
    }
    for named in &balancers.named {
        join_named(input, plan, named, instance);
    }
}

fn await_sight(plan: &mut Builder, noun: &str, id: &str) {
    plan.wait(format!("AWS does not show {noun} {id}"));
    plan.outlasts_lag(id);
}

fn join_group(plan: &mut Builder, id: &str, instance: &Instance) {
    let Some(group) = plan.observed().get::<TargetGroup>(id) else {
        return await_sight(plan, "target group", id);
    };
    if target(group, &instance.id).is_none_or(|target| target.draining) {
        let write = RegisterTarget {
            group: id.into(),
            instance: instance.id.clone(),
        };
        plan.step(write, &[]);
    }
}

fn join_classic(input: &Input, plan: &mut Builder, name: &String, instance: &Instance) {
    let Some(balancer) = plan.observed().get::<ClassicLoadBalancer>(name) else {
        return await_sight(plan, "load balancer", name);
    };
    if balancer.instances.contains(&instance.id) {
        return;
    }
    if misses_zone(input, balancer, &instance.zone) {
        return plan.problem(format!(
            "load balancer {name} has no subnet in {}, so it cannot reach instance {}. Add one to the AWSCluster's \
             spec.controlPlaneLoadBalancer.subnets, or use another failure domain",
            instance.zone, instance.id
        ));
    }
    let write = RegisterClassicInstance {
        balancer: name.as_str().into(),
        instance: instance.id.clone(),
    };
    plan.step(write, &[]);
}

/// Whether the AWSCluster's list of subnets proves that the load balancer is absent from a zone.
fn misses_zone(input: &Input, balancer: &ClassicLoadBalancer, zone: &str) -> bool {
    let is_elsewhere = |id: &Id<Subnet>| {
        let mut entries = input.cluster.iter().flat_map(|cluster| cluster.subnets());
        entries.any(|entry| {
            subnet::aws_id(entry) == Some(id.as_str())
                && given(&entry.availability_zone).is_some_and(|other| other != zone)
        })
    };
    !balancer.subnets.is_empty() && balancer.subnets.iter().all(is_elsewhere)
}

/// A name proves little, so a load balancer outside the instance's VPC does not count.
fn join_named(input: &Input, plan: &mut Builder, named: &NamedBalancer, instance: &Instance) {
    let (observed, name) = (plan.observed(), &named.name);
    let classic = observed.get::<ClassicLoadBalancer>(name);
    let is_it = |it: &&LoadBalancer| it.name == *name && it.vpc == instance.vpc;
    if classic.is_some_and(|it| it.vpc == instance.vpc) {
        join_classic(input, plan, name, instance);
    } else if let Some(balancer) = observed.all::<LoadBalancer>().find(is_it) {
        let listeners = observed
            .all::<Listener>()
            .filter(|it| it.balancer == balancer.id);
        let groups: BTreeSet<_> = listeners.flat_map(|it| &it.target_group).collect();
        for id in groups {
            join_group(plan, id, instance);
        }
    } else if named.expected {
        await_sight(
            plan,
            "load balancer",
            &format!("{name} in {}", instance.vpc),
        );
    }
}

/// Returns whether any load balancer still has the instance, if only for its open connections.
fn deregister(plan: &mut Builder, instance: &Instance) -> bool {
    let mut is_member = false;
    for balancer in plan.observed().all::<ClassicLoadBalancer>() {
        if balancer.instances.contains(&instance.id) {
            is_member = true;
            let write = DeregisterClassicInstance {
                balancer: balancer.id.clone(),
                instance: instance.id.clone(),
            };
            plan.step(write, &[]);
        }
    }
    for group in plan.observed().all::<TargetGroup>() {
        let Some(target) = target(group, &instance.id) else {
            continue;
        };
        is_member = true;
        if !target.draining {
            plan.step(
                DeregisterTarget {
                    group: group.id.clone(),
                    instance: instance.id.clone(),
                },
                &[],
            );
        }
    }
    is_member
}

/// What termination must wait for: the load balancer takes a while to stop sending new connections.
/// The wait is bounded, and is skipped when the whole cluster is going.
pub(super) fn drain(input: &Input, plan: &mut Builder, instance: &Instance) -> Vec<String> {
    if input.cluster.is_none_or(|cluster| cluster.deleting)
        || !deregister(plan, instance)
        || plan.outlasts_lag(DRAIN)
    {
        return vec![];
    }
    plan.wait(format!(
        "letting the load balancer drain instance {}",
        instance.id
    ));
    vec![DRAIN.into()]
}
