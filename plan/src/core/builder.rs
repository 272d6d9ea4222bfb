//! The plan builder that all planners share. It holds the rules that prevent duplicate and leaked resources.

mod best_effort;
mod closing;
mod tagging;

use std::time::Duration;

use super::graph::{ConditionKind, Diagnostic, Level, Plan, Step, Watch};
use super::ledger::Ledger;
use super::memory::{Failure, Intent, Memory};
use super::{conditions, remedy};
use crate::aws::{Category, Described, Id, Kind, Observed, Tags, Write, tags};
use crate::{Moment, names};

pub(crate) use self::closing::cuts_egress;
pub(crate) use self::tagging::ALL_SLOTS;

/// What every plan starts from.
#[derive(Clone, Copy)]
pub struct PlanContext<'a> {
    pub uid: &'a str,
    pub ledger: &'a Ledger,
    pub memory: &'a Memory,
    pub lag: Duration,
    pub now: Moment,
}

/// What a second, identical create request would do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Repeat {
    /// A token or a unique name makes it harmless.
    Harmless,
    Doubles,
}

/// The values that identify one create request.
pub(crate) struct Attempt {
    pub number: u32,
    pub token: String,
    pub tags: Tags,
}

pub(crate) struct Builder<'a> {
    pub context: PlanContext<'a>,
    pub plan: Plan,
    condition: ConditionKind,
}

impl<'a> Builder<'a> {
    pub fn new(context: PlanContext<'a>, condition: ConditionKind) -> Self {
        let plan = Plan {
            ledger: context.ledger.clone(),
            conditions: vec![condition],
            ..Plan::default()
        };
        Self {
            context,
            plan,
            condition,
        }
    }

    pub fn observed(&self) -> &'a Observed {
        &self.context.memory.observed
    }

    pub fn failure(&self, key: &str) -> Option<&'a Failure> {
        self.context.memory.failures.get(key)
    }

    /// Assigns the steps and diagnostics that follow to this condition.
    pub fn switch_to(&mut self, condition: ConditionKind) {
        self.condition = condition;
        if !self.plan.conditions.contains(&condition) {
            self.plan.conditions.push(condition);
        }
    }

    pub fn report(&mut self, level: Level, reason: &'static str, message: String) {
        let condition = self.condition;
        self.plan.diagnostics.push(Diagnostic {
            condition,
            level,
            reason,
            message,
        });
    }

    pub fn notice(&mut self, message: String) {
        self.report(Level::Notice, "DiffersFromSpec", message);
    }

    pub fn wait(&mut self, message: String) {
        self.report(Level::Waiting, self.condition.started, message);
    }

    pub fn problem(&mut self, message: String) {
        self.report(Level::Problem, self.condition.failed, message);
    }

    pub fn watch<T: Described>(&mut self, id: &Id<T>, urgent: bool) {
        const {
            assert!(
                T::INFO.polling.is_some(),
                "the poller must follow this kind"
            )
        };
        let (kind, id) = (T::KIND, id.into());
        self.plan.watches.push(Watch { kind, id, urgent });
    }

    /// Waits on the poller for a resource to leave the state that it is in.
    pub fn wait_for<T: Described>(&mut self, resource: &T, goal: &str) {
        if !resource.id().is_pending() {
            self.watch(resource.id(), true);
            self.wait(format!(
                "waiting for {} {} to {goal}",
                T::KIND.noun(),
                resource.id()
            ));
        }
    }

    pub fn observe_at(&mut self, moment: Moment) {
        self.plan.observe_at = Some(
            self.plan
                .observe_at
                .map_or(moment, |other| other.min(moment)),
        );
    }

    /// Adds a step that is safe to repeat. Returns its key, for the `after` of others.
    pub fn step(&mut self, write: impl Into<Write>, after: &[String]) -> String {
        let write = write.into();
        let key = write.step_key();
        self.push(key.clone(), write, after, false);
        key
    }

    /// Like [`Self::step`], with an explicit key, for when one action on one resource has several purposes.
    pub fn keyed(&mut self, key: String, write: impl Into<Write>, after: &[String]) {
        self.push(key, write, after, false);
    }

    fn push(&mut self, key: String, write: impl Into<Write>, after: &[String], creates: bool) {
        let (condition, after) = (self.condition, after.to_vec());
        self.plan.steps.push(Step {
            key,
            condition,
            write: write.into(),
            after,
            creates,
        });
    }

    /// Adds a step whose effect cannot be read back, unless this process has seen it succeed.
    pub fn unless_done(&mut self, key: String, write: impl Into<Write>) -> Option<String> {
        if self.context.memory.done.contains(&key) {
            self.plan.relies_on.insert(key);
            return None;
        }
        self.push(key.clone(), write, &[], false);
        Some(key)
    }

    /// Sends a write once for each `content`, by keeping its digest in the ledger. With `seed`, a write
    /// that has no ledger entry counts as already sent. Returns the step's key while it is due.
    pub fn once(
        &mut self,
        name: &str,
        content: &str,
        seed: bool,
        write: impl Into<Write>,
    ) -> Option<String> {
        let digest = short_digest(content);
        let due = match self.plan.ledger.applied.get(name) {
            Some(recorded) if *recorded == digest => None,
            None if seed => None,
            _ => self.unless_done(format!("{name} {digest}"), write),
        };
        // While the write is in doubt, AWS may hold either content, so neither is recorded.
        let record = if due.is_some() { String::new() } else { digest };
        self.plan.ledger.applied.insert(name.into(), record);
        due
    }

    /// Whether `slot` has no resource, and no request in doubt, from before this plan.
    pub fn is_first_request(&self, slot: &str) -> bool {
        self.is_unused(slot) || self.plan.opened.iter().any(|opened| opened == slot)
    }

    /// Records `content` for [`Self::once`] when the request that fills `slot` already carries it.
    /// If an earlier request in doubt carried something else, neither is on record.
    pub fn created_with(&mut self, slot: &str, name: &str, content: &str) {
        let digest = short_digest(content);
        let is_first = self.is_first_request(slot);
        let recorded = self.plan.ledger.applied.entry(name.into()).or_default();
        if is_first {
            *recorded = digest;
        } else if *recorded != digest {
            recorded.clear();
        }
    }

    /// Whether `slot` has been missing from every observation for a whole lag window. Until then,
    /// requests further observations.
    pub fn outlasts_lag(&mut self, slot: &str) -> bool {
        let PlanContext {
            now, lag, memory, ..
        } = self.context;
        self.plan.missing.insert(slot.into());
        let since = memory.missing.get(slot).copied().unwrap_or(now);
        let observed_at = memory.observed.observed_at;
        let outlasted = observed_at >= since + lag;
        if !outlasted {
            let pause = (observed_at.saturating_sub(since) / 2).max(Duration::from_secs(1));
            self.observe_at((observed_at.max(since) + pause).min(since + lag));
        }
        outlasted
    }

    /// Picks the resource that fills a slot, and records it. While the recorded one may only be
    /// hidden by lag, no other is taken in its place.
    pub fn claim<T: Described>(
        &mut self,
        slot: &str,
        candidates: impl IntoIterator<Item = &'a T>,
    ) -> Option<&'a T> {
        let candidates: Vec<&T> = candidates.into_iter().collect();
        let found = match self.plan.ledger.id(slot).cloned() {
            None => candidates.first(),
            Some(known) => candidates
                .iter()
                .find(|candidate| **candidate.id() == known)
                .or_else(|| candidates.first().filter(|_| self.is_gone(slot, &known))),
        };
        self.plan.ledger.record(slot, found?.id());
        found.copied()
    }

    pub fn is_gone(&mut self, slot: &str, id: &str) -> bool {
        self.observed().was_deleted(id) || self.outlasts_lag(slot)
    }

    /// Whether it is certain that AWS has carried out no request for the slot.
    pub fn is_unused(&self, slot: &str) -> bool {
        self.plan.ledger.slots.get(slot).is_none_or(|entry| {
            entry.id.is_none()
                && (!entry.intent || self.context.memory.intents.get(slot) == Some(&Intent::Unused))
        })
    }

    /// Whether the launch parameters behind the slot's token may be chosen again: either AWS has carried out
    /// no request, or it refuses the retry and no resource has appeared for a whole lag window.
    pub fn may_choose_anew(&mut self, slot: &str) -> bool {
        let is_refused = matches!(
            self.failure(slot).map(|failure| failure.error.category()),
            Some(Category::Capacity | Category::Quota | Category::Invalid | Category::NotFound)
        );
        self.is_unused(slot) || (is_refused && self.outlasts_lag(slot))
    }

    /// Gives the slot a new token. The caller must have checked that no resource exists for the old one.
    pub fn raise_attempt(&mut self, slot: &str) {
        if let Some(entry) = self.plan.ledger.slots.get_mut(slot) {
            (entry.id, entry.intent, entry.borrowed) = (None, false, false);
            (entry.attempt, entry.token) = (entry.attempt.saturating_add(1), None);
        }
    }

    /// Plans the request that fills an empty slot, or the wait that must come before it.
    pub fn create<W: Into<Write>>(
        &mut self,
        slot: &str,
        kind: Kind,
        repeat: Repeat,
        after: &[String],
        tags: &Tags,
        request: impl FnOnce(Attempt) -> W,
    ) {
        let entry = self
            .plan
            .ledger
            .slots
            .get(slot)
            .cloned()
            .unwrap_or_default();
        let used = self.context.memory.intents.get(slot) == Some(&Intent::Used);
        let may_repeat =
            self.is_unused(slot) || (entry.id.is_none() && !used && repeat == Repeat::Harmless);
        if !may_repeat {
            if !self.is_gone(slot, entry.id.as_deref().unwrap_or_default()) {
                return self.explain_vacancy(slot, kind, entry.id);
            }
            self.raise_attempt(slot);
        }
        let number = self
            .plan
            .ledger
            .slots
            .get(slot)
            .map_or(0, |entry| entry.attempt);
        let token = self.plan.ledger.token(self.context.uid, slot);
        let write = request(Attempt {
            number,
            token: token.clone(),
            tags: self.stamp(slot, tags),
        });
        self.push(slot.into(), write, after, true);
        if self.plan.steps.last().is_some_and(Step::is_runnable) {
            let entry = self.plan.ledger.slots.entry(slot.into()).or_default();
            if !entry.intent {
                (entry.intent, entry.token) = (true, Some(token));
                self.plan.opened.push(slot.into());
            }
        }
    }

    fn explain_vacancy(&mut self, slot: &str, kind: Kind, id: Option<String>) {
        let noun = kind.noun();
        match (id, self.failure(slot)) {
            (Some(id), _) => self.wait(format!(
                "AWS does not show a usable {noun} {id}; it is replaced if that lasts"
            )),
            (None, Some(failure)) if !conditions::is_routine(failure) => {
                self.problem(remedy::explain(self.condition.field, &failure.error));
            }
            (None, _) => self.wait(format!(
                "waiting for AWS to show whether the {noun} was created"
            )),
        }
    }

    /// Adds the tags that only a create request sets.
    pub fn stamp(&self, slot: &str, tags: &Tags) -> Tags {
        let mut tags = tags.clone();
        tags.insert(tags::CLUSTER_ID.into(), self.plan.ledger.cluster_id.clone());
        tags.insert(tags::INTENT.into(), slot.chars().take(256).collect());
        tags
    }

    /// Returns the slot's resource and keeps its tags up to date. If there is none, plans its creation
    /// and returns a blank one with a placeholder ID, so that later steps can be planned too.
    pub fn ensure<T: Described, W: Into<Write>>(
        &mut self,
        slot: &str,
        candidates: impl IntoIterator<Item = &'a T>,
        repeat: Repeat,
        after: &[String],
        tags: &Tags,
        request: impl FnOnce(Attempt) -> W,
    ) -> T {
        let Some(found) = self.claim(slot, candidates) else {
            self.create(slot, T::KIND, repeat, after, tags, request);
            return T::blank(Id::pending(slot));
        };
        let own_key = tags::own_key(&self.plan.ledger.cluster);
        let is_capas = tags::is_adopted(found.tags()) && found.tags().contains_key(&own_key);
        // CAPA never updates the tags of these kinds, and adoption must not cause a write.
        if !matches!(
            T::KIND,
            Kind::TargetGroup | Kind::VpcEndpoint | Kind::Address
        ) || !is_capas
        {
            self.sync_tags(found, vec![found.id().into()], slot, tags);
        }
        found.clone()
    }
}

fn short_digest(content: &str) -> String {
    names::digest(&[content.as_bytes()])
        .chars()
        .take(12)
        .collect()
}
