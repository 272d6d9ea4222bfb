//! Instances that boot ahead for the control-plane machines of a new cluster, which Cluster API creates
//! one after another. Each has an AWSMachine without a Machine, until a later machine takes it over.

use std::collections::BTreeMap;

use capra_api::cluster::FailureDomain;
use capra_api::machine::AWSMachineSpec;
use serde::{Deserialize, Serialize};

use super::instance::SLOT;
use super::{Input, Machine, batch, delivery};
use crate::core::ledger::Ledger;
use crate::given;

/// Beside the first machine of the largest sensible control plane.
const MOST: usize = 6;

/// What a Machine would say of the instance.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Standby {
    pub zone: Option<String>,
    pub version: Option<String>,
}

impl Standby {
    /// Those for the `count` machines after `first`. Cluster API puts each machine in a zone that has the
    /// fewest, but breaks a tie at random, so only the machines that every zone is sure to get have one.
    pub fn beside(
        first: &Input,
        domains: &BTreeMap<String, FailureDomain>,
        count: usize,
    ) -> Vec<Self> {
        if batch::is_unique(first) || delivery::secret_store(first, &Default::default()).is_none() {
            return vec![];
        }
        let usable = domains
            .iter()
            .filter(|(_, it)| it.control_plane == Some(true));
        let zones = Vec::from_iter(usable.map(|(zone, _)| zone));
        let in_each = (count.min(MOST) + 1) / zones.len().max(1);
        let zones = zones.into_iter().flat_map(|zone| {
            let has_first = first.machine.failure_domain.as_ref() == Some(zone);
            std::iter::repeat_n(zone, in_each.saturating_sub(has_first.into()))
        });
        Vec::from_iter(zones.take(count).map(|zone| Self {
            zone: Some(zone.clone()),
            version: first.machine.version.clone(),
        }))
    }

    pub fn machine(&self, qualified_name: String) -> Machine {
        Machine {
            qualified_name,
            control_plane: true,
            version: self.version.clone(),
            failure_domain: self.zone.clone(),
            standby: true,
            ..Machine::default()
        }
    }

    pub fn is_in_zone_of(&self, taker: &Input) -> bool {
        given(&taker.machine.failure_domain).is_none_or(|zone| Some(zone) == self.zone.as_deref())
    }

    /// Whether the instance is just what `taker` would launch. `spec` is that of the standby's AWSMachine.
    pub fn suits(&self, spec: &AWSMachineSpec, taker: &Input) -> bool {
        self.is_in_zone_of(taker)
            && taker.machine.version == self.version
            && batch::as_written(spec) == batch::as_written(taker.spec)
    }
}

/// The taker's ledger with the standby's instance in it, unless that has none which waits for data.
pub fn taken_over(standby: &Ledger, taker: &Ledger) -> Option<Ledger> {
    let mut ledger = taker.clone();
    ledger.record(SLOT, standby.id(SLOT)?);
    ledger.awaited_prefix = Some(standby.awaited_prefix.clone()?);
    ledger.host_agent = standby.host_agent;
    ledger.placement.clone_from(&standby.placement);
    ledger.tag_keys.clone_from(&standby.tag_keys);
    Some(ledger)
}
