//! What one object knows of AWS: its last observation, with the replies since then folded in.

use std::collections::BTreeMap;
use std::time::Duration;

use super::*;
use crate::Moment;

/// Two kinds can share a name, so both are needed to tell a resource.
type Key = (Kind, String);

#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// In order of kind, and then of ID.
    resources: Vec<Resource>,
    /// What we made lately. A read that misses one of these is out of date.
    pub(crate) created_at: BTreeMap<Key, Moment>,
    /// What AWS has confirmed deleting. A read that shows one of these is out of date too.
    deleted: BTreeMap<String, Vec<Kind>>,
    /// Since when every read has shown such a resource all the same.
    shown_since: BTreeMap<Key, Moment>,
    /// When the last observation began.
    pub observed_at: Moment,
    pub written_since_observed: bool,
    /// A write has ended without a reply since then, so AWS may differ from what is here.
    pub is_uncertain: bool,
}

fn key(resource: &Resource) -> (Kind, &str) {
    (resource.kind(), resource.id())
}

impl Observed {
    fn position(&self, kind: Kind, id: &str) -> Result<usize, usize> {
        (self.resources).binary_search_by(|it| key(it).cmp(&(kind, id)))
    }

    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.resources.iter()
    }

    pub fn all<T: Described>(&self) -> impl Iterator<Item = &T> {
        let first = self.resources.partition_point(|it| it.kind() < T::KIND);
        self.resources[first..].iter().map_while(T::within)
    }

    pub fn get<T: Described>(&self, id: &str) -> Option<&T> {
        self.of_kind(T::KIND, id).and_then(T::within)
    }

    pub fn of_kind(&self, kind: Kind, id: &str) -> Option<&Resource> {
        self.resources.get(self.position(kind, id).ok()?)
    }

    /// A resource of any kind with this ID, for an ID from the ledger, which stores no kinds.
    pub fn resource(&self, id: &str) -> Option<&Resource> {
        Kind::ALL.iter().find_map(|kind| self.of_kind(*kind, id))
    }

    pub fn was_deleted(&self, id: &str) -> bool {
        self.deleted.contains_key(id) && self.resource(id).is_none()
    }

    /// Takes in a whole new observation. Of two copies of a resource, the later counts.
    pub fn replace(&mut self, mut found: Vec<Resource>, began: Moment, lag: Duration) {
        self.created_at
            .retain(|_, created_at| began < *created_at + lag);
        let earlier = std::mem::take(&mut self.shown_since);
        found.retain(|it| {
            if !(self.deleted.get(it.id())).is_some_and(|kinds| kinds.contains(&it.kind())) {
                return true;
            }
            let key = (it.kind(), it.id().clone());
            let since = earlier.get(&key).copied().unwrap_or(began);
            // One that outlasts the lag has been made again under its name, perhaps by a request whose reply was lost.
            let is_back = began > since + lag;
            match is_back {
                true => self.forget_deletion(it),
                false => _ = self.shown_since.insert(key, since),
            }
            is_back
        });
        found.reverse();
        let is_young = |it: &Resource| self.created_at.contains_key(&(it.kind(), it.id().clone()));
        found.extend(self.resources.drain(..).filter(is_young));
        found.sort_by(|a, b| key(a).cmp(&key(b)));
        found.dedup_by(|a, b| key(a) == key(b));
        found.shrink_to_fit();
        (
            self.resources,
            self.observed_at,
            self.written_since_observed,
        ) = (found, began, false);
        self.is_uncertain = false;
    }

    /// Takes in the poller's newer copy of one resource.
    pub fn refresh(&mut self, mut newer: Resource) {
        if let Ok(at) = self.position(newer.kind(), newer.id()) {
            newer.keep_unlisted(&self.resources[at]);
            self.resources[at] = newer;
        }
    }

    fn forget_deletion(&mut self, made: &Resource) {
        if let Some(kinds) = self.deleted.get_mut(made.id()) {
            kinds.retain(|kind| *kind != made.kind());
        }
        self.deleted.retain(|_, kinds| !kinds.is_empty());
        self.shown_since.remove(&(made.kind(), made.id().clone()));
    }

    pub(super) fn add(&mut self, made: Resource, now: Moment) {
        self.forget_deletion(&made);
        self.created_at
            .insert((made.kind(), made.id().clone()), now);
        match self.position(made.kind(), made.id()) {
            Ok(at) => self.resources[at] = made,
            Err(at) => self.resources.insert(at, made),
        }
    }

    pub(super) fn remove<T: Described>(&mut self, id: &Id<T>, for_good: bool) {
        if let Ok(at) = self.position(T::KIND, id) {
            self.resources.remove(at);
            if for_good {
                self.deleted.entry(id.into()).or_default().push(T::KIND);
            }
        }
    }

    /// From now on a read that misses it is right, however young it is.
    pub(super) fn trust_absence<T: Described>(&mut self, id: &Id<T>) {
        self.created_at.remove(&(T::KIND, id.into()));
    }

    pub(super) fn all_mut<T: Described>(&mut self) -> impl Iterator<Item = &mut T> {
        self.resources.iter_mut().filter_map(T::within_mut)
    }

    pub(super) fn edit<T: Described>(&mut self, id: &Id<T>, change: impl FnOnce(&mut T)) {
        let at = self.position(T::KIND, id).ok();
        if let Some(resource) = at.and_then(|at| T::within_mut(&mut self.resources[at])) {
            change(resource);
        }
    }

    pub(super) fn edit_tags(&mut self, id: &str, change: impl FnOnce(&mut Tags)) {
        let kind = self.resource(id).map(Resource::kind);
        if let Some(tags) = kind.and_then(|kind| self.tags_mut(kind, id)) {
            change(tags);
        }
    }

    pub(super) fn tags_mut(&mut self, kind: Kind, id: &str) -> Option<&mut Tags> {
        let at = self.position(kind, id).ok()?;
        Some(self.resources[at].tags_mut())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deleted_resource_counts_again_once_reads_have_shown_it_for_longer_than_the_lag() {
        let role = IamRole {
            id: IamRole::id_of("web"),
            ..IamRole::default()
        };
        let mut observed = Observed::default();
        observed.add(role.clone().into(), Moment::default());
        observed.remove(&role.id, true);
        let shown = [100, 130, 131, 132].map(|second| {
            let began = Moment::default() + Duration::from_secs(second);
            observed.replace(vec![role.clone().into()], began, Duration::from_secs(30));
            observed.resource(&role.id).is_some()
        });
        assert_eq!(shown, [false, false, true, true]);
    }
}
