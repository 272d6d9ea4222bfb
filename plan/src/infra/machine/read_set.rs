//! Where to look in AWS for what a machine has.

use super::instance::SLOT;
use super::{Input, NamedBalancer, has_begun, host, public_address};
use crate::core::ledger::Ledger;
use crate::infra::load_balancer;
use crate::infra::network::address;

/// How to look for a machine's instance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Search {
    Id(String),
    Token(String),
    /// Finds an instance that CAPA launched and never recorded, or whose record was lost.
    MachineName(String),
}

/// What to read from AWS for one machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReadSet {
    pub instance: Search,
    pub balancers: Balancers,
    pub hosts: Option<HostSearch>,
    pub addresses: Option<AddressSearch>,
    /// Supplied interfaces that are to be handed back.
    pub interfaces: Vec<String>,
}

/// The load balancers that a control-plane instance joins.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Balancers {
    pub target_groups: Vec<String>,
    pub classic: Vec<String>,
    pub named: Vec<NamedBalancer>,
}

/// The hosts tagged for the machine, those on record, and the one under its instance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostSearch {
    pub machine_name: String,
    pub recorded: Vec<String>,
}

/// The addresses tagged for its instance, and those on record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AddressSearch {
    pub recorded: Vec<String>,
    pub pool_to_count: Option<String>,
}

impl Input<'_> {
    pub fn read_set(&self, uid: &str, ledger: &Ledger) -> ReadSet {
        let instance = match (self.instance_id(ledger), ledger.slots.get(SLOT)) {
            (Some(id), _) => Search::Id(id.into()),
            (None, Some(_)) => Search::Token(ledger.token(uid, SLOT)),
            (None, None) => Search::MachineName(self.machine.qualified_name.clone()),
        };
        let recorded =
            |prefix| Vec::from_iter(ledger.ids().filter(|id| id.starts_with(prefix)).cloned());
        // A machine that never started because it may not read hosts must still be deletable.
        let may_have_host = !self.machine.deleting || has_begun(self.spec, Some(ledger));
        let source = self.spec.elastic_ip_pool.as_ref();
        ReadSet {
            instance,
            balancers: self.balancers(),
            hosts: (host::is_wanted(self) && may_have_host).then(|| HostSearch {
                machine_name: self.machine.qualified_name.clone(),
                recorded: recorded("h-"),
            }),
            addresses: public_address::pool(self).map(|_| {
                let recorded = recorded("eipalloc-");
                let pool = address::pool_to_count(source).filter(|_| recorded.is_empty());
                AddressSearch {
                    pool_to_count: pool.map(Into::into),
                    recorded,
                }
            }),
            interfaces: match self.machine.deleting {
                true => self.spec.network_interfaces.clone(),
                false => vec![],
            },
        }
    }

    pub(super) fn balancers(&self) -> Balancers {
        let Some(cluster) = self.cluster.filter(|_| self.machine.runs_api_server()) else {
            return Balancers::default();
        };
        if let Some(external) = cluster.external {
            return Balancers {
                named: external.balancers.clone(),
                ..Balancers::default()
            };
        }
        let memberships = load_balancer::memberships(cluster.ledger);
        Balancers {
            target_groups: memberships.target_groups,
            classic: memberships.classic,
            named: vec![],
        }
    }
}
