//! The invariants for writes to Kubernetes: none holds user data, none calls a machine ready that
//! cannot join, and none removes a finalizer too soon.

use capra_api::keys;
use capra_controllers::store::{Key, ObjectKind};
use capra_plan::aws::tags::MACHINE_NAME;
use capra_plan::aws::{Resource, Tags};
use serde_json::Value;

use super::{OWNER, Referee, eks, named, stored_data};
use crate::rig::BOOTSTRAP_MARKER;
use crate::simulation::pooled::pool_of;
use crate::store::Request;

/// How `#cloud-config` begins in base64, as it does in the bootstrap Secret.
const ENCODED_BOOTSTRAP: &str = "I2Nsb3VkLWNvbmZp";
const FINALIZERS: [&str; 3] = [
    keys::FINALIZER_CLUSTER,
    keys::FINALIZER_MACHINE,
    keys::FINALIZER_MACHINE_POOL,
];

impl Referee {
    /// `takes_effect` is false for a write that a fault stops.
    pub fn judge_kubernetes(&self, request: Request<'_>, takes_effect: bool) {
        if discloses(request.body) {
            self.journal.breach(format!(
                "disclosed: a write to a {} holds user data",
                request.kind
            ));
        }
        let says_ready =
            request.kind == ObjectKind::AWSMachine && request.body["status"]["ready"] == true;
        if let Some(instance) = says_ready.then(|| self.lacks_data(request.key)).flatten() {
            self.journal.breach(format!(
                "untrue: {} is ready, though {instance} has no data",
                request.key
            ));
        }
        if takes_effect && self.releases(request) {
            let left = self.leftovers(request.kind, request.key);
            if !left.is_empty() {
                self.journal.breach(format!(
                    "leaked: the {} {} lost its finalizer before {} had gone",
                    request.kind,
                    request.key,
                    left.join(", ")
                ));
            }
        }
    }

    /// Whether the API server will accept this write, and it leaves the object without our finalizer.
    fn releases(
        &self,
        Request {
            kind, key, body, ..
        }: Request<'_>,
    ) -> bool {
        let Some(finalizers) = body["metadata"].get("finalizers") else {
            return false;
        };
        let is_ours = |name: &Value| FINALIZERS.iter().any(|ours| name == ours);
        let version = &body["metadata"]["resourceVersion"];
        !finalizers.as_array().into_iter().flatten().any(is_ours)
            && self.store.peek(kind, key).is_some_and(|object| {
                version.is_null() || *version == object["metadata"]["resourceVersion"]
            })
    }

    fn leftovers(&self, kind: ObjectKind, key: &Key) -> Vec<String> {
        if let Some(kinds) = eks::held_by(kind).filter(|_| self.is_going(kind, key)) {
            return self.leftovers_on_eks(kinds);
        }
        let is_cluster = kind == ObjectKind::AWSCluster;
        let has_tag = |tags: &Tags| match kind {
            ObjectKind::AWSCluster => named(tags, OWNER).as_ref() == Some(key),
            ObjectKind::AWSMachinePool => pool_of(tags) == Some(&key.name),
            _ => named(tags, MACHINE_NAME).as_ref() == Some(key),
        };
        let belongs = |resource: &&Resource| match self.taker_of(resource) {
            Some(taker) if kind == ObjectKind::AWSMachine => taker == *key,
            _ => {
                has_tag(resource.tags())
                    || (is_cluster && self.home(resource).as_ref() == Some(key))
            }
        };
        let mut left: Vec<String> = self
            .truth
            .resources()
            .iter()
            .filter(belongs)
            .filter(|resource| !self.borrowed.contains(resource.id()))
            .map(Resource::id)
            .cloned()
            .collect();
        let stored = stored_data(&self.truth).into_iter();
        left.extend(
            stored
                .filter(|(_, tags)| has_tag(tags))
                .map(|(name, _)| name),
        );
        // An object is named after its machine, in a bucket of the machine's namespace.
        for (bucket, contents) in self.truth.buckets() {
            let owner = self.owners.get(&bucket);
            if owner.is_some_and(|owner| owner.namespace == key.namespace) {
                let objects = contents.objects.into_keys();
                left.extend(
                    objects.filter(|path| path.rsplit('/').next() == Some(key.name.as_str())),
                );
            }
        }
        left
    }
}

fn discloses(value: &Value) -> bool {
    match value {
        Value::String(text) => [BOOTSTRAP_MARKER, ENCODED_BOOTSTRAP, "X-Amz-Signature"]
            .iter()
            .any(|mark| text.contains(*mark)),
        Value::Array(items) => items.iter().any(discloses),
        Value::Object(fields) => fields.values().any(discloses),
        _ => false,
    }
}
