//! The inputs of a machine's plan, and the AWS lookups that follow from them.

use std::collections::BTreeMap;
use std::sync::Arc;

use capra_api::machine::{AWSMachineSpec, ResourceReference};
use capra_api::network::SubnetSpec;

use super::instance::SLOT;
use super::{Bootstrap, External, LastApplied, Siblings, batch, secret};
use crate::aws::tags::{CLUSTER_ID, MACHINE_NAME, OWNED};
use crate::aws::*;
use crate::core::ledger::Ledger;
use crate::infra::network::vpc;
use crate::infra::scope::ClusterScope;
use crate::{Moment, given};

pub struct Input<'a> {
    pub name: &'a str,
    pub spec: &'a AWSMachineSpec,
    pub machine: Machine,
    /// `None` once the AWSCluster is gone, which must not stop a deletion.
    pub cluster: Option<OwnerCluster<'a>>,
    pub last_applied: &'a LastApplied,
    /// For each entry of `additionalSecurityGroups`, what its filters match. It is not looked up
    /// once the Machine is being deleted.
    pub matched_groups: &'a [Vec<SecurityGroup>],
}

/// What the owning Cluster API Machine says.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Machine {
    /// `namespace/name`.
    pub qualified_name: String,
    pub control_plane: bool,
    pub version: Option<String>,
    pub failure_domain: Option<String>,
    pub has_node: bool,
    pub deleting: bool,
    /// It stands for an instance that an AWSMachinePool has launched.
    pub pooled: bool,
    /// There is no Machine: the instance boots ahead for a later one.
    pub standby: bool,
}

impl Machine {
    /// A standby is launched like a control-plane machine, but runs nothing until it is taken over.
    pub fn runs_api_server(&self) -> bool {
        self.control_plane && !self.standby
    }
}

/// The machine's cluster.
#[derive(Clone, Copy)]
pub struct OwnerCluster<'a> {
    pub scope: ClusterScope<'a>,
    pub ledger: &'a Ledger,
    pub deleting: bool,
    /// Set when another system manages the infrastructure.
    pub external: Option<&'a External>,
}

impl<'a> OwnerCluster<'a> {
    pub(crate) fn vpc(&self) -> Option<&'a str> {
        let recorded = self.ledger.id(vpc::SLOT).map(String::as_str);
        recorded.or(self.scope.vpc_id())
    }

    pub(crate) fn subnets(&self) -> std::slice::Iter<'a, SubnetSpec> {
        let network = self.scope.network;
        network.map(|it| it.subnets.iter()).unwrap_or_default()
    }
}

/// The inputs that only a launch needs. They are fetched for one reconcile and not kept.
#[derive(Clone, Debug)]
pub struct LaunchInputs {
    /// Empty if the launch is early.
    pub bootstrap: Bootstrap,
    /// The instance boots now, and waits until it may have its data.
    pub is_early: bool,
    pub batch: Option<batch::Member>,
    /// Sensitive, since anyone who has the URL can read the bootstrap data.
    pub presigned_url: Option<Sensitive>,
    /// The image, or what to tell the user instead.
    pub image: Result<Image, String>,
    /// The subnets that `spec.subnet` selects.
    pub named_subnets: Vec<Subnet>,
    pub hardware: Hardware,
    /// When each zone last lacked capacity for a demand, if that was recent.
    pub refusals: Arc<BTreeMap<Demand, BTreeMap<String, Moment>>>,
    /// Set when the cluster spreads its machines.
    pub siblings: Option<Siblings>,
    pub secrets_endpoint: Option<String>,
    pub parameters_endpoint: Option<String>,
}

/// What AWS says of the rarer things that a spec can name.
#[derive(Clone, Debug, Default)]
pub struct Hardware {
    pub interfaces: Vec<NetworkInterface>,
    pub interface_subnets: Vec<Subnet>,
    /// The host that `spec.hostID` names, if the manager can see it.
    pub named_host: Option<Host>,
    /// `None` for a type that the region does not know. Empty if types may not be read.
    pub fallback_types: BTreeMap<String, Option<InstanceType>>,
}

/// Whether the tags say that it belongs to the ledger's cluster, which CAPA's tag calls `name`.
pub(super) fn is_clusters(tags: &Tags, ledger: &Ledger, name: &str) -> bool {
    match tags.get(CLUSTER_ID) {
        Some(id) => *id == ledger.cluster_id,
        None => tags::has(tags, &tags::own_key(name), OWNED),
    }
}

impl<'a> Input<'a> {
    /// The machine's fallback types, or else the cluster's. A capacity reservation fixes the type, so has none.
    pub fn fallback_types(&self) -> &'a [String] {
        let spec = self.spec;
        let clusters = || {
            let defaults = self.cluster?.scope.capacity_fallback?;
            defaults.instance_types.get(&spec.instance_type)
        };
        let own = Some(&spec.fallback_instance_types).filter(|it| !it.is_empty());
        let types = own.or_else(clusters);
        let types = types.filter(|_| given(&spec.capacity_reservation_id).is_none());
        types.map_or(&[], Vec::as_slice)
    }

    /// `spec.subnet`, unless it selects nothing.
    pub fn subnet_search(&self) -> Option<&ResourceReference> {
        let subnet = self.spec.subnet.as_ref();
        subnet.filter(|it| given(&it.id).is_some() || !it.filters.is_empty())
    }

    pub(crate) fn role(&self) -> &'static str {
        match self.machine.control_plane {
            true => "control-plane",
            false => "node",
        }
    }

    pub(super) fn instance_id<'s>(&'s self, ledger: &'s Ledger) -> Option<&'s str> {
        let from_spec = given(&self.spec.provider_id).map(crate::names::instance_id);
        ledger
            .id(SLOT)
            .map(String::as_str)
            .or(from_spec)
            .or(given(&self.spec.instance_id))
    }

    /// Whether [`super::build`] can use [`LaunchInputs`].
    pub fn wants_launch(&self, uid: &str, ledger: &Ledger, observed: &Observed) -> bool {
        self.instance_id(ledger).is_none()
            && !(self.machine.deleting || self.machine.pooled)
            && self.ours(uid, ledger, observed).next().is_none()
    }

    pub(super) fn ours<'o>(
        &'o self,
        uid: &str,
        ledger: &'o Ledger,
        observed: &'o Observed,
    ) -> impl Iterator<Item = &'o Instance> {
        let token = ledger.slots.get(SLOT).map(|_| ledger.token(uid, SLOT));
        let known = self.instance_id(ledger);
        let vpc = self.cluster.and_then(|cluster| cluster.vpc());
        observed.all().filter(move |it: &&Instance| {
            let tagged = is_clusters(&it.tags, ledger, ledger.cloud_name());
            let launched_here =
                token.as_ref() == Some(&it.token) && batch::is_members(self, ledger, it);
            let is_named = tags::has(&it.tags, MACHINE_NAME, &self.machine.qualified_name);
            let is_recorded =
                ledger.id(SLOT) == Some(&it.id) && crate::aws::tags::is_stripped(&it.tags);
            match known {
                Some(id) => it.id == id && (tagged || launched_here || is_recorded),
                None => {
                    launched_here
                        || (tagged
                            && is_named
                            && vpc == Some(it.vpc.as_str())
                            && !it.state.is_ending())
                }
            }
        })
    }
}

/// Whether anything of the machine's may exist in AWS.
pub fn has_begun(spec: &AWSMachineSpec, ledger: Option<&Ledger>) -> bool {
    ledger.is_some_and(|it| it.bootstrap_object.is_some() || !it.slots.is_empty())
        || given(&spec.provider_id)
            .or(given(&spec.instance_id))
            .is_some()
        || secret::stored(spec).is_some()
}
