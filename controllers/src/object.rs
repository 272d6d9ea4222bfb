//! Kubernetes objects as the reconcilers keep them: parsed once, and no larger than they need be.

use std::collections::BTreeMap;

use capra_api::cluster::{AWSClusterSpec, AWSClusterStatus};
use capra_api::lattice::{LatticeClusterSpec, LatticeClusterStatus};
use capra_api::machine::{AWSMachineSpec, AWSMachineStatus};
use capra_api::machine_pool::{AWSMachinePoolSpec, AWSMachinePoolStatus};
use capra_api::object::ObjectExt;
use capra_api::{eks, keys};
use capra_plan::core::conditions::{self, READY};
use capra_plan::core::ledger::Ledger;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::store::Key;

pub type AwsCluster = Object<AWSClusterSpec, AWSClusterStatus>;
pub type AwsMachine = Object<AWSMachineSpec, AWSMachineStatus>;
pub type AwsPool = Object<AWSMachinePoolSpec, AWSMachinePoolStatus>;
pub type Lattice = Object<LatticeClusterSpec, LatticeClusterStatus>;
pub type ControlPlane = Object<eks::AWSManagedControlPlaneSpec, eks::AWSManagedControlPlaneStatus>;
pub type ManagedPool = Object<eks::AWSManagedMachinePoolSpec, eks::AWSManagedMachinePoolStatus>;
pub type Fargate = Object<eks::AWSFargateProfileSpec, eks::AWSFargateProfileStatus>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub creation_timestamp: String,
    pub deletion_timestamp: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub finalizers: Vec<String>,
    owner_references: Vec<Owner>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Owner {
    api_version: String,
    kind: String,
    name: String,
}

impl Meta {
    pub fn of(object: &Value) -> Self {
        Self::deserialize(&object["metadata"]).unwrap_or_default()
    }

    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    pub fn is_set(&self, annotation: &str) -> bool {
        self.annotation(annotation)
            .is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// `clusterctl move` deletes the objects that it has copied, so its mark counts as a pause too.
    pub fn is_paused(&self) -> bool {
        [keys::PAUSED, keys::DELETE_FOR_MOVE]
            .iter()
            .any(|key| self.annotations.contains_key(*key))
    }

    /// The Cluster API object of that kind that owns this one.
    pub fn owner(&self, kind: &str) -> Option<Key> {
        let is_it = |owner: &&Owner| {
            owner.kind == kind && owner.api_version.starts_with("cluster.x-k8s.io/")
        };
        self.owner_references
            .iter()
            .find(is_it)
            .map(|owner| Key::new(&self.namespace, &owner.name))
    }

    /// The AWSMachinePool that owns an AWSMachine.
    pub fn pool(&self) -> Option<Key> {
        let mut owners = self.owner_references.iter();
        let owner = owners.find(|owner| owner.kind == "AWSMachinePool")?;
        Some(Key::new(&self.namespace, &owner.name))
    }

    /// Orders objects by age, with no ties.
    pub fn creation_order(&self) -> (&str, &str, &str) {
        (&self.creation_timestamp, &self.namespace, &self.name)
    }

    /// Whether this copy is older than `version`. Non-numeric versions count as newer whenever they differ.
    pub fn precedes(&self, version: &str) -> bool {
        match (
            self.resource_version.parse::<u128>(),
            version.parse::<u128>(),
        ) {
            (Ok(this), Ok(other)) => this < other,
            _ => self.resource_version != version,
        }
    }
}

#[derive(Debug)]
pub struct Object<Spec, Status> {
    pub meta: Meta,
    pub spec: Spec,
    pub status: Option<Status>,
    pub ledger: Option<Ledger>,
    /// Why the object cannot be worked on. Its `spec` and `ledger` then mean nothing.
    pub fault: Option<String>,
}

impl<Spec: DeserializeOwned + Default, Status: DeserializeOwned> Object<Spec, Status> {
    /// Never fails, so that one unreadable object stalls no other.
    pub fn parse(value: &Value) -> Self {
        let mut meta = Meta::of(value);
        meta.annotations
            .remove("kubectl.kubernetes.io/last-applied-configuration");
        let ledger = meta
            .annotations
            .remove(keys::LEDGER)
            .map_or(Ok(None), |text| {
                Ledger::read(&text, &meta.key().to_string())
            });
        if meta.annotations.is_empty() {
            // An emptied map keeps its node, which is half a kilobyte for every machine.
            meta.annotations = BTreeMap::new();
        }
        meta.finalizers.shrink_to_fit();
        meta.owner_references.shrink_to_fit();
        // An object that is made from a template with an empty spec has none at all.
        let empty = serde_json::json!({});
        let spec = Some(value.spec())
            .filter(|it| !it.is_null())
            .unwrap_or(&empty);
        let spec = serde_path_to_error::deserialize::<_, Spec>(spec);
        let fault = match (&spec, &ledger) {
            (Err(error), _) => Some(format!("spec.{error}. Correct the field")),
            (_, Err(error)) => Some(format!(
                "the annotation {} cannot be used: {error}",
                keys::LEDGER
            )),
            _ => None,
        };
        Self {
            meta,
            spec: spec.unwrap_or_default(),
            // Status can be rebuilt, so an unreadable one is treated as absent.
            status: Option::deserialize(&value["status"]).unwrap_or(None),
            ledger: ledger.unwrap_or(None),
            fault,
        }
    }
}

impl<Spec, Status> Object<Spec, Status> {
    /// The Cluster that it belongs to. Deletion must know it even when owners and labels are gone.
    pub fn cluster(&self) -> Option<Key> {
        let recorded = self.ledger.as_ref().map(|ledger| &ledger.cluster);
        let key = |name: &String| Key::new(&self.meta.namespace, name);
        recorded
            .map(key)
            .or_else(|| self.meta.owner("Cluster"))
            .or_else(|| self.meta.labels.get(keys::CLUSTER_NAME).map(key))
    }
}

/// An EKS control plane as the AWSCluster that has its network, identity, tags and ledger. Machines and pools
/// need no more of either kind.
pub fn as_aws_cluster(control_plane: &ControlPlane) -> AwsCluster {
    Object {
        meta: control_plane.meta.clone(),
        spec: capra_plan::infra::eks::control_plane::network_spec(&control_plane.spec),
        status: None,
        ledger: control_plane.ledger.clone(),
        fault: control_plane.fault.clone(),
    }
}

/// Whether an AWSCluster whose machines boot early is not `Ready`, whatever `status.ready` says.
pub fn is_unfinished(object: &AwsCluster) -> bool {
    let ready = (object.status.as_ref()).and_then(|it| conditions::find(&it.conditions, READY));
    object.meta.is_set(keys::BOOT_EARLY)
        && !is_externally_managed(object)
        && !ready.is_some_and(conditions::is_true)
}

pub fn is_standby(machine: &AwsMachine) -> bool {
    machine.meta.annotation(keys::STANDBY).is_some()
}

pub fn is_externally_managed(cluster: &AwsCluster) -> bool {
    cluster.meta.annotation(keys::MANAGED_BY).is_some()
}

/// One key of a Secret's data.
pub fn secret_value(secret: &Value, key: &str) -> Option<Vec<u8>> {
    k8s_openapi::ByteString::deserialize(secret["data"].get(key)?)
        .ok()
        .map(|bytes| bytes.0)
}
