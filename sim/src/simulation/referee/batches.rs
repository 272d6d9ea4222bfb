//! The invariants for instances that get their name or their data only after the launch.

use std::collections::BTreeMap;

use capra_controllers::store::{Key, ObjectKind};
use capra_plan::aws::tags::{MACHINE_NAME, ROLE, has};
use capra_plan::aws::*;
use serde_json::Value;

use super::{OWNER, Referee, named};
use crate::account::Accepted;

/// In the name of a standby, whose instance one other machine may take over.
const STANDBY: &str = "-standby-";

#[derive(Default)]
pub(super) struct LateBindings {
    /// The machine whose tag or data each such instance has been given.
    machines: BTreeMap<String, Option<Key>>,
    /// For each instance that waits for its data, how the names that it asks for begin.
    prefixes: BTreeMap<String, String>,
    has_data: Vec<String>,
}

/// The prefix in a boothook that waits for its data.
fn awaited_prefix(user_data: &Sensitive) -> Option<&str> {
    let mut lines = str::from_utf8(&user_data.0).ok()?.lines();
    let words = Vec::from_iter(lines.find(|it| it.starts_with("set -- "))?.split(' '));
    (words.get(4) == Some(&"later")).then(|| words[3])
}

impl Referee {
    pub(super) fn check_late_binding(&mut self, accepted: &Accepted) -> Result<(), String> {
        match &accepted.write {
            Write::RunInstance(it) if accepted.created => {
                self.note_launch(&it.launch, &accepted.reply)
            }
            Write::CreateTags(CreateTags { resources, tags }) => self.bind(&resources[0], tags),
            Write::CreateSecret(CreateSecret { name, tags, .. })
            | Write::PutParameter(PutParameter { name, tags, .. }) => {
                let mut waiting = self.late.prefixes.iter();
                let found = waiting.find(|(_, prefix)| name.starts_with(*prefix));
                let Some(instance) = found.map(|(id, _)| id.clone()) else {
                    return Ok(());
                };
                self.late.has_data.push(instance.clone());
                self.bind(&instance, tags)
            }
            _ => Ok(()),
        }
    }

    fn note_launch(&mut self, launch: &Launch, reply: &Reply) -> Result<(), String> {
        let ids = match reply {
            Reply::Launched(all) => Vec::from_iter(all.iter().map(|it| it.id.to_string())),
            Reply::Made(one) => vec![one.id().clone()],
            _ => vec![],
        };
        if ids.len() > 1 && !(has(&launch.tags, ROLE, "node") && launch.tags.contains_key(OWNER)) {
            return Err(format!(
                "disclosed: the batch {ids:?} is not tagged as one cluster's workers"
            ));
        }
        for id in ids {
            let prefix = awaited_prefix(&launch.user_data).map(|it| format!("{it}-{id}"));
            self.late.prefixes.extend(prefix.map(|it| (id.clone(), it)));
            self.late
                .machines
                .insert(id, named(&launch.tags, MACHINE_NAME));
        }
        Ok(())
    }

    /// Ties the instance to the machine that `tags` name.
    fn bind(&mut self, instance: &str, tags: &Tags) -> Result<(), String> {
        let (Some(machine), Some(bound)) = (
            named(tags, MACHINE_NAME),
            self.late.machines.get_mut(instance),
        ) else {
            return Ok(());
        };
        let first = bound.get_or_insert_with(|| machine.clone());
        if first.name.contains(STANDBY) && !machine.name.contains(STANDBY) {
            first.clone_from(&machine);
        }
        if *first != machine {
            return Err(format!("foreign: {machine} took {instance} from {first}"));
        }
        let owner = self.truth.resource(instance).and_then(|it| self.home(&it));
        let role = (
            owner.unwrap_or_default(),
            Kind::Instance,
            machine.to_string(),
        );
        match self.holders.insert(role, instance.into()) {
            Some(earlier) if earlier != instance => Err(format!(
                "doubled: {machine} got the instance {instance} beside {earlier}"
            )),
            _ => Ok(()),
        }
    }

    /// Whether this is an instance of a batch that has no name yet, and that no remaining machine has.
    pub(super) fn is_unwanted_member(&self, subject: &Resource) -> bool {
        let has_it = |machine: &Value| {
            machine["spec"]["instanceID"] == **subject.id()
                && machine["metadata"]["deletionTimestamp"].is_null()
        };
        has(subject.tags(), ROLE, "node")
            && !subject.tags().contains_key(MACHINE_NAME)
            && self.late.machines.contains_key(subject.id())
            && !self
                .store
                .peek_all(ObjectKind::AWSMachine)
                .any(|it| has_it(&it))
    }

    /// The machine that has taken the resource over, while that still has a standby's name. It is an instance, or a part of one.
    pub(super) fn taker_of(&self, resource: &Resource) -> Option<Key> {
        named(resource.tags(), MACHINE_NAME).filter(|it| it.name.contains(STANDBY))?;
        let mut machines = self.store.peek_all(ObjectKind::AWSMachine);
        machines.find_map(|machine| {
            let found = self
                .truth
                .resource(machine["spec"]["instanceID"].as_str()?)?;
            let parts = Instance::within(&found)?.tagged_parts(|_| true);
            Some(Key::of(&machine))
                .filter(|it| parts.contains(resource.id()) && !it.name.contains(STANDBY))
        })
    }

    /// The machine's instance, if it still waits for its data.
    pub(super) fn lacks_data(&self, machine: &Key) -> Option<String> {
        let object = self.store.peek(ObjectKind::AWSMachine, machine)?;
        let id = object["spec"]["instanceID"].as_str()?.to_owned();
        let is_wanted = !self.is_going(ObjectKind::Machine, machine)
            && !self.is_going(ObjectKind::AWSMachine, machine)
            && self.store.peek(ObjectKind::Machine, machine).is_some();
        (is_wanted && self.late.prefixes.contains_key(&id) && !self.late.has_data.contains(&id))
            .then_some(id)
    }
}
