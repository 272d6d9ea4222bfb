//! What an administrator does with identities.

use super::*;

pub const CONTROLLER: ObjectKind = ObjectKind::AWSClusterControllerIdentity;
pub const ROLE: ObjectKind = ObjectKind::AWSClusterRoleIdentity;
pub const STATIC: ObjectKind = ObjectKind::AWSClusterStaticIdentity;

pub fn reference(kind: ObjectKind, name: &str) -> Value {
    json!({"kind": kind.to_string(), "name": name})
}

/// An AWSCluster's spec that names an identity.
pub fn acting_as(kind: ObjectKind, name: &str) -> Value {
    json!({"identityRef": reference(kind, name)})
}

impl World {
    /// A role identity that is open to all.
    pub fn role_identity(&self, name: &str, arn: &str, source: Value) -> Key {
        let spec = json!({"roleARN": arn, "sourceIdentityRef": source, "allowedNamespaces": {}});
        self.put(ROLE, name, json!({ "spec": spec }))
    }

    pub fn is_held(&self, kind: ObjectKind, key: &Key) -> bool {
        self.get(kind, key)["metadata"]["finalizers"].is_array()
    }
}
