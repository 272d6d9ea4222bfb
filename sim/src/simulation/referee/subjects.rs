//! Whether a write acts only on what is its cluster's, and removes only what is no longer wanted.

use capra_controllers::store::{Key, ObjectKind};
use capra_plan::aws::tags::MACHINE_NAME;
use capra_plan::aws::*;

use super::{CNI_DESCRIPTION, OUTSIDER, OWNER, Referee, is_bastion, named, role};
use crate::account::Accepted;

impl Referee {
    pub(super) fn check_subjects(
        &self,
        Accepted { write, before, .. }: &Accepted,
    ) -> Result<(), String> {
        let action = write.action();
        let homes: Vec<Key> = before
            .iter()
            .filter_map(|resource| self.home(resource))
            .collect();
        if homes.iter().any(|home| Some(home) != homes.first()) {
            return Err(format!("foreign: {action} names resources of two clusters"));
        }
        let acted_on = match write {
            Write::CreateTags(_) | Write::DeleteTags(_) => before.len(),
            // These only draw on an IPAM pool or an image.
            Write::CreateVpc(_) | Write::CreateLaunchTemplate(_) => 0,
            _ => 1,
        };
        for subject in before.iter().take(acted_on) {
            let id = subject.id();
            if (self.borrowed.contains(id) && is_fair_use(write, subject))
                || self.empties_default_group(write, subject)
            {
                continue;
            }
            let is_marked = subject.tags().contains_key(OWNER) || subject.kind() == Kind::Bucket;
            let is_own = is_marked && !self.borrowed.contains(id);
            let home = self.home(subject).filter(|_| is_own || is_garbage(subject));
            let home = home.ok_or_else(|| {
                format!("foreign: {action} touched {id}, which is someone else's")
            })?;
            let machine = self
                .taker_of(subject)
                .or(named(subject.tags(), MACHINE_NAME));
            let is_going = || {
                self.is_going(ObjectKind::AWSCluster, &home)
                    || self.is_retired(id, &home)
                    || self.is_unwanted_member(subject)
                    || self.is_unwanted_copy(subject, &home)
                    || self.is_spare_exit(subject, &home)
                    || self.is_in_a_going_pool(subject, &home)
                    || (is_bastion(subject.tags())
                        && subject.kind() == Kind::Instance
                        && self.may_lose_bastion(&home))
                    || machine
                        .as_ref()
                        .is_some_and(|key| self.is_going(ObjectKind::AWSMachine, key))
            };
            let destroys = !is_own
                || subject.deletion().as_ref() == Some(write)
                || undoes_outsider(write, subject);
            if destroys && !is_going() {
                return Err(format!(
                    "foreign: {action} took something from {id}, though {home} is not being deleted"
                ));
            }
        }
        Ok(())
    }
}

/// All that a cluster may do with a user's network: tag its subnets, put its own things there,
/// and give its groups to a supplied interface.
fn is_fair_use(write: &Write, subject: &Resource) -> bool {
    match write {
        Write::CreateTags(_) | Write::DeleteTags(_) => subject.kind() == Kind::Subnet,
        Write::CreateSecurityGroup(_)
        | Write::CreateLoadBalancer(_)
        | Write::CreateClassicLoadBalancer(_)
        | Write::CreateTargetGroup(_)
        | Write::SetInterfaceGroups(_)
        | Write::RunInstance(_) => true,
        _ => false,
    }
}

/// What the cluster's workloads or CAPA made, which goes with the cluster.
fn is_garbage(resource: &Resource) -> bool {
    match resource {
        Resource::NetworkInterface(interface) => interface.description == CNI_DESCRIPTION,
        Resource::Queue(_) | Resource::EventRule(_) => true,
        _ => resource.tags().contains_key("kubernetes.io/service-name"),
    }
}

/// Other people's tags must stay, and so must their rules in the group that Services share.
fn undoes_outsider(write: &Write, subject: &Resource) -> bool {
    match write {
        Write::DeleteTags(DeleteTags { keys, .. })
        | Write::RemoveBalancerTags(RemoveBalancerTags { keys, .. })
        | Write::UntagScalingGroup(UntagScalingGroup { keys, .. })
        | Write::RemoveClassicTags(RemoveClassicTags { keys, .. }) => {
            keys.iter().any(|key| key == OUTSIDER)
        }
        Write::RevokeIngress(RevokeIngress { rules, .. }) => {
            role(subject) == "lb" && rules.iter().any(|rule| rule.description == OUTSIDER)
        }
        _ => false,
    }
}
