//! The identity objects, and what gives them meaning: the Secrets of the manager's namespace and
//! the labels of namespaces.

mod grant;
pub mod keeper;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use capra_api::cluster::{IdentityKind, IdentityRef};
use capra_api::defaults::CONTROLLER_IDENTITY;
use capra_api::identity::{
    AWSClusterControllerIdentitySpec, AWSClusterRoleIdentitySpec, AWSClusterStaticIdentitySpec,
};
use capra_engine::Credentials;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::credentials;
use crate::object::Meta;
use crate::store::{Key, ObjectKind};
pub use grant::{NOT_RETRIEVED, SOURCE_UNAUTHORIZED, UNAUTHORIZED};

/// Names one identity of a chain.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    pub kind: IdentityKind,
    pub name: String,
}

impl Link {
    pub fn controller() -> Self {
        Self {
            kind: IdentityKind::Controller,
            name: CONTROLLER_IDENTITY.into(),
        }
    }

    /// No reference means the controller identity.
    pub fn of(reference: Option<&IdentityRef>) -> Self {
        reference.map_or_else(Self::controller, |reference| Self {
            kind: reference.kind,
            name: reference.name.clone(),
        })
    }

    /// Reads what `Display` writes.
    pub fn parse(text: &str) -> Option<Self> {
        let (kind, name) = text.split_once('/')?;
        Some(Self {
            kind: IdentityKind::parse(kind)?,
            name: name.into(),
        })
    }

    fn object_kind(&self) -> ObjectKind {
        match self.kind {
            IdentityKind::Controller => ObjectKind::AWSClusterControllerIdentity,
            IdentityKind::Role => ObjectKind::AWSClusterRoleIdentity,
            IdentityKind::Static => ObjectKind::AWSClusterStaticIdentity,
        }
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

#[derive(PartialEq)]
enum Spec {
    Controller(AWSClusterControllerIdentitySpec),
    Role(AWSClusterRoleIdentitySpec),
    Static(AWSClusterStaticIdentitySpec),
    Unreadable(String),
}

struct Identity {
    meta: Meta,
    spec: Spec,
}

impl Identity {
    fn parse(kind: IdentityKind, object: &Value) -> Self {
        let empty = json!({});
        let spec = object.get("spec").unwrap_or(&empty);
        let spec = match kind {
            IdentityKind::Controller => Deserialize::deserialize(spec).map(Spec::Controller),
            IdentityKind::Role => Deserialize::deserialize(spec).map(Spec::Role),
            IdentityKind::Static => Deserialize::deserialize(spec).map(Spec::Static),
        };
        Self {
            meta: bare_meta(object),
            spec: spec.unwrap_or_else(|error| Spec::Unreadable(error.to_string())),
        }
    }

    /// The name of the Secret that a static identity reads.
    fn secret(&self) -> Option<&str> {
        match &self.spec {
            Spec::Static(spec) => Some(&spec.secret_ref),
            _ => None,
        }
    }
}

/// Of a Secret's data, only a static identity's keys are kept.
struct Secret {
    meta: Meta,
    /// Whole, since a patch replaces the list.
    owners: Vec<Value>,
    /// The keys, or the name of the entry that is missing.
    keys: Result<Credentials, &'static str>,
}

/// Without annotations, where kubectl keeps a copy of a Secret's data.
fn bare_meta(object: &Value) -> Meta {
    let mut meta = Meta::of(object);
    meta.annotations = BTreeMap::new();
    meta
}

#[derive(Default)]
pub struct Identities {
    objects: BTreeMap<Link, Identity>,
    /// By name.
    secrets: BTreeMap<String, Secret>,
    /// The manager's own credentials.
    own: Credentials,
    /// By namespace.
    pub labels: BTreeMap<String, BTreeMap<String, String>>,
}

impl Identities {
    pub fn keys(&self, kind: ObjectKind) -> BTreeSet<Key> {
        match kind {
            ObjectKind::Secret => self.secrets.values().map(|it| it.meta.key()).collect(),
            ObjectKind::Namespace => self.labels.keys().map(|it| Key::new("", it)).collect(),
            _ => self
                .objects
                .keys()
                .filter(|link| link.object_kind() == kind)
                .map(|link| Key::new("", &link.name))
                .collect(),
        }
    }

    pub fn contains(&self, link: &Link) -> bool {
        self.objects.contains_key(link)
    }

    /// Stores an identity, or removes it. Returns it if it now means something else.
    pub fn update(&mut self, kind: IdentityKind, name: &str, value: Option<&Value>) -> Vec<Link> {
        let link = Link {
            kind,
            name: name.into(),
        };
        let old = match value {
            Some(value) => self
                .objects
                .insert(link.clone(), Identity::parse(kind, value)),
            None => self.objects.remove(&link),
        };
        let changed = old.as_ref().map(|it| &it.spec) != self.spec(&link);
        Vec::from_iter(changed.then_some(link))
    }

    /// Stores a Secret, or removes it. Returns the identities whose credentials have changed.
    pub fn update_secret(&mut self, name: &str, value: Option<&Value>) -> Vec<Link> {
        let new = value.map(|secret| Secret {
            meta: bare_meta(secret),
            owners: Vec::deserialize(&secret["metadata"]["ownerReferences"]).unwrap_or_default(),
            keys: credentials::static_keys(secret),
        });
        let mut changed = Vec::new();
        if self.secrets.remove(name).as_ref().map(|it| &it.keys) != new.as_ref().map(|it| &it.keys)
        {
            changed.extend(self.readers(name).map(|(link, _)| link.clone()));
        }
        self.secrets.extend(new.map(|new| (name.to_owned(), new)));
        if name == credentials::SECRET {
            let own = credentials::from_secret(value);
            if own != self.own {
                tracing::info!("the manager's AWS credentials are now from: {own:?}");
                self.own = own;
                changed.push(Link::controller());
            }
        }
        changed
    }

    /// `start`, its source, and so on. It ends early at a link that is missing or comes again.
    pub fn chain(&self, start: Link) -> Vec<Link> {
        let (mut chain, mut next) = (Vec::new(), Some(start));
        while let Some(link) = next {
            next = match self.spec(&link) {
                Some(Spec::Role(role)) if !chain.contains(&link) => {
                    Some(Link::of(role.source_identity_ref.as_ref()))
                }
                _ => None,
            };
            chain.push(link);
        }
        chain
    }

    fn spec(&self, link: &Link) -> Option<&Spec> {
        self.objects.get(link).map(|identity| &identity.spec)
    }

    /// The static identities that name a Secret.
    fn readers(&self, secret: &str) -> impl Iterator<Item = (&Link, &Identity)> {
        (self.objects.iter()).filter(move |(_, it)| it.secret() == Some(secret))
    }
}
