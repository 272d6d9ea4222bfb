//! The few fields that capra reads of Cluster API's own objects, which own ours.

use capra_api::capi::{self, Reference};
use capra_api::hooks::Hold;
use capra_api::keys;
use capra_api::object::{ObjectExt, ObjectKind};
use serde_json::Value;

use crate::store::Key;

fn infrastructure(object: &Value, reference: Option<Reference>, kind: ObjectKind) -> Option<Key> {
    let reference =
        reference.filter(|it| (it.is(kind) || it.kind().is_empty()) && !it.name().is_empty())?;
    Some(Key::new(object.namespace(), reference.name()))
}

/// What we read of a Cluster API Cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cluster {
    pub infrastructure: Option<Key>,
    /// Its AWSManagedControlPlane.
    pub eks: Option<Key>,
    /// Its first IPv4 range of Services, if it runs on EKS.
    pub service_range: Option<String>,
    pub paused: bool,
    pub deleting: bool,
    pub provisioned: bool,
    pub initialized: bool,
    pub api_port: Option<i32>,
    pub holds: Vec<Hold>,
}

impl Cluster {
    pub fn parse(object: &Value) -> Self {
        let cluster = capi::Cluster(object);
        let eks = cluster
            .control_plane()
            .filter(|it| it.is(ObjectKind::AWSManagedControlPlane));
        let mut ranges = object.spec()["clusterNetwork"]["services"]["cidrBlocks"]
            .as_array()
            .filter(|_| eks.is_some())
            .into_iter()
            .flatten();
        let service_range = ranges.find_map(|it| it.as_str().filter(|it| !it.contains(':')));
        let port = cluster.api_port().and_then(|it| i32::try_from(it).ok());
        Self {
            infrastructure: infrastructure(
                object,
                cluster.infrastructure(),
                ObjectKind::AWSCluster,
            ),
            eks: eks.map(|it| Key::new(object.namespace(), it.name())),
            service_range: service_range.map(Into::into),
            paused: cluster.paused(),
            deleting: object.is_deleting(),
            provisioned: cluster.provisioned(),
            initialized: cluster.initialized(),
            api_port: port.filter(|port| *port > 0),
            holds: capra_plan::installer::holds_on(object),
        }
    }
}

/// What we read of a Cluster API Machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Machine {
    pub infrastructure: Option<Key>,
    pub cluster: Option<String>,
    pub bootstrap_secret: Option<String>,
    /// The Machine is annotated to be deleted first when its pool shrinks.
    pub is_marked: bool,
    pub facts: capra_plan::infra::machine::Machine,
}

impl Machine {
    /// Stands in for a Machine that was deleted before its AWSMachine.
    pub fn departed(key: &Key) -> Self {
        let facts = capra_plan::infra::machine::Machine {
            qualified_name: key.to_string(),
            deleting: true,
            ..Default::default()
        };
        Self::absent(facts)
    }

    /// Stands in for a Machine that does not exist.
    pub fn absent(facts: capra_plan::infra::machine::Machine) -> Self {
        Self {
            infrastructure: None,
            cluster: None,
            bootstrap_secret: None,
            is_marked: false,
            facts,
        }
    }

    pub fn parse(object: &Value) -> Self {
        let machine = capi::Machine(object);
        Self {
            infrastructure: infrastructure(
                object,
                machine.infrastructure(),
                ObjectKind::AWSMachine,
            ),
            cluster: machine.cluster().map(Into::into),
            bootstrap_secret: machine.bootstrap_secret().map(Into::into),
            is_marked: object.annotation(keys::DELETE_MACHINE).is_some(),
            facts: capra_plan::infra::machine::Machine {
                qualified_name: Key::of(object).to_string(),
                control_plane: object.label(keys::CONTROL_PLANE).is_some(),
                version: machine.version().map(Into::into),
                failure_domain: machine.failure_domain().map(Into::into),
                has_node: machine.node().is_some(),
                deleting: object.is_deleting(),
                pooled: false,
                standby: false,
            },
        }
    }
}
