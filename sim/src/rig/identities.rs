//! The credentials that an administrator hands out.

use capra_controllers::store::{Key, ObjectKind};
use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::Rig;

impl Rig {
    /// Creates or edits a cluster-scoped object.
    pub fn put(&self, kind: ObjectKind, name: &str, mut object: Value) -> Key {
        object["metadata"]["name"] = name.into();
        Key::of(&self.store.apply(kind, &object).expect("it is admitted"))
    }

    /// Creates or edits a static identity's Secret.
    pub fn put_keys(&self, name: &str, key_id: &str) -> Key {
        let encoded = |text: &str| ByteString(text.as_bytes().to_vec());
        let secret = json!({
            "metadata": {"namespace": self.settings.manager_namespace, "name": name},
            "data": {"AccessKeyID": encoded(key_id), "SecretAccessKey": encoded("dummy")},
        });
        let stored = self.store.apply(ObjectKind::Secret, &secret);
        Key::of(&stored.expect("the Secret is valid"))
    }

    /// A static identity that is open to all, and its Secret. Both are called `name`.
    pub fn static_identity(&self, name: &str, key_id: &str) -> [Key; 2] {
        let spec = json!({"secretRef": name, "allowedNamespaces": {}});
        [
            self.put(
                ObjectKind::AWSClusterStaticIdentity,
                name,
                json!({ "spec": spec }),
            ),
            self.put_keys(name, key_id),
        ]
    }
}
