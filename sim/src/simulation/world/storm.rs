//! A period of faults, crashes, edits and outside changes.

use capra_controllers::store::{Key, ObjectKind};
use capra_plan::aws::Service;
use rand::RngExt;
use rand::seq::IteratorRandom;
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::World;
use crate::account::Span;
use crate::simulation::hooked;
use crate::simulation::scenario::{self, pick};
use crate::simulation::table::write_actions;

impl World {
    pub(super) async fn storm(&mut self, length: Span) {
        let end = Instant::now() + length.draw(&mut self.rng);
        let gap = pick(
            &mut self.rng,
            [Span::millis(100, 30_000), Span::seconds(5, 90)],
        );
        let mut next = Instant::now() + gap.draw(&mut self.rng);
        // A node group whose first launches fail stays failed until its user deletes it.
        if !self.is_on_eks {
            self.rig
                .account
                .change_weather(|fault_profile| scenario::shortage(&mut self.rng, fault_profile));
        }
        let rare = self.tenants.iter().flat_map(|it| it.rare_actions.clone());
        let of_eks = write_actions().filter(|it| self.is_on_eks && it.service == Service::Eks);
        let rare = Vec::from_iter(rare.chain(of_eks.map(|it| it.name)));
        self.faults.lock().begin(&rare);
        loop {
            if self.crashes_before(next.min(end)).await {
                if self.rng.random_bool(0.05) {
                    self.restore().await;
                }
                // Sometimes the manager stays down, so that it misses the next disturbance.
                if self.rng.random_bool(0.8) {
                    self.rig.start();
                }
            } else if next < end {
                self.disturb();
                self.rig.start();
                next += gap.draw(&mut self.rng);
            } else {
                return self.calm();
            }
        }
    }

    /// Waits until then, or until a fault has ended the manager.
    pub(super) async fn crashes_before(&mut self, end: Instant) -> bool {
        tokio::select! {
            biased;
            () = self.rig.account.hung() => {}
            () = self.rig.server.hung() => {}
            () = sleep_until(end) => return false,
        }
        self.journal.note("manager", "crashes");
        self.rig.crash().await;
        true
    }

    pub(super) fn calm(&mut self) {
        self.faults.lock().end();
        self.rig.account.change_weather(scenario::plenty);
        self.meddler.withdraw();
        if let Some(managed) = &self.managed {
            self.set_paused(&managed.key, false);
        }
        for tenant in &self.tenants {
            self.set_paused(&tenant.key, false);
            if tenant.is_deleted {
                self.rig.delete_cluster(&tenant.key);
            }
        }
        self.rig.start();
    }

    fn disturb(&mut self) {
        if self.is_on_eks {
            return self.disturb_on_eks();
        }
        let index = self.rng.random_range(0..self.tenants.len());
        let key = self.tenants[index].key.clone();
        if self.rng.random_bool(0.4) {
            self.set_paused(&key, false);
        }
        if let Some(said) = self.tenants[index].follow_standby(&self.rig, &mut self.rng) {
            self.journal.note("user", format_args!("{key} {said}"));
        }
        match self.rng.random_range(0..60) {
            0 => self.delete(index),
            1..=3 => self.set_paused(&key, true),
            4..=6 => {
                if let Some((kind, key)) = self.tenants[index]
                    .objects(&self.rig)
                    .into_iter()
                    .choose(&mut self.rng)
                {
                    self.lose_status(kind, &key);
                }
            }
            7 | 8 => self.break_watches(),
            9..=34 if !self.tenants[index].is_deleted => {
                self.referee.lock().before_edit(&key);
                let tenant = &mut self.tenants[index];
                let kept = tenant.kept_version();
                let said = tenant.edit(&self.rig, &mut self.rng);
                if let Some(version) = kept.filter(|_| kept != tenant.kept_version()) {
                    self.referee.lock().give_up_image(&key, version);
                }
                self.journal.note("user", format_args!("{key} {said}"));
            }
            35..=44 if self.tenants[index].pooled.is_some() => {
                let said = self.meddler.meddle_with_pool(&key);
                self.note_meddling(said);
            }
            50.. if self.tenants[index].hooked.is_some() => {
                let said = self.meddler.meddle_with_hooks(&key);
                self.note_meddling(said);
            }
            _ => {
                let said = self.meddler.meddle(&key);
                self.note_meddling(said);
            }
        }
    }

    pub(super) fn break_watches(&self) {
        self.journal.note("fault", "the watches break");
        self.rig.server.break_watches();
    }

    pub(super) fn note_meddling(&self, said: Option<String>) {
        if let Some(said) = said {
            self.journal.note("outsider", said);
        }
    }

    pub(super) fn set_paused(&self, cluster: &Key, paused: bool) {
        let mut referee = self.referee.lock();
        let exists = self.rig.exists(ObjectKind::Cluster, cluster);
        if exists && referee.is_paused(cluster) != paused {
            self.rig.set_paused(cluster, paused);
            self.journal
                .note("user", format_args!("{cluster} sets paused to {paused}"));
        }
        // A Cluster that has been deleted no longer pauses anything.
        referee.set_paused(cluster, paused && exists);
    }

    pub(super) fn lose_status(&self, kind: ObjectKind, key: &Key) {
        self.journal
            .note("fault", format_args!("the {kind} {key} loses its status"));
        self.rig
            .store
            .patch_status(kind, key, &json!({"status": null}))
            .ok();
    }

    pub(super) fn delete(&mut self, index: usize) {
        let key = self.tenants[index].key.clone();
        if self.tenants[index].is_deleted {
            return;
        }
        for _ in 0..self.rng.random_range(0..3) {
            let said = self.meddler.litter(&key);
            self.note_meddling(said);
        }
        if let Some(hooks) = &self.tenants[index].hooked {
            if let Some(bucket) = &hooks.spare_bucket {
                self.spare_buckets.lock().remove(bucket);
                hooked::unfill(&self.rig.account.outsider(), bucket);
            }
            if self.rng.random_bool(0.7) {
                let said = self.meddler.encumber(&key);
                self.note_meddling(said);
            }
        }
        if self.rig.settings.event_bridge
            && let Some(ids) = self.meddler.leave_events(&key)
        {
            self.note_meddling(Some(format!("leaves {}", ids.join(" "))));
            self.referee.lock().assign(ids, &key);
        }
        let said = self.tenants[index].delete(&self.rig, &mut self.rng);
        self.journal.note("user", format_args!("{key} {said}"));
        let paused = self.referee.lock().is_paused(&key);
        self.set_paused(&key, paused);
    }
}
