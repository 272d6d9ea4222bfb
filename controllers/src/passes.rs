//! Bounds the passes of one kind of object, and lets work under way go ahead of new work.

use tokio::sync::{Semaphore, SemaphorePermit};

/// A pass needs several times the memory of a sleeping object, and after a restart every object is
/// due. This many fill two merged reads.
const AT_ONCE: usize = 400;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Errand {
    /// It may start something in AWS. Thousands of these can be due for many minutes.
    Begin,
    /// It sees to what is there already. Were it to wait behind all the others, a lost instance
    /// would go unreported, and the poller would go on reading what nobody has come for.
    FollowUp,
}

pub struct Passes {
    all: Semaphore,
    /// Beginnings wait here first, so none is in the way of a follow-up for longer than one pass.
    beginnings: Semaphore,
}

impl Default for Passes {
    fn default() -> Self {
        Self {
            all: Semaphore::new(AT_ONCE),
            beginnings: Semaphore::new(AT_ONCE),
        }
    }
}

impl Passes {
    /// Waits for room, which is taken until the permits are dropped.
    pub async fn enter(&self, errand: Errand) -> [Option<SemaphorePermit<'_>>; 2] {
        let beginning = match errand {
            Errand::Begin => self.beginnings.acquire().await.ok(),
            Errand::FollowUp => None,
        };
        [self.all.acquire().await.ok(), beginning]
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_follow_up_overtakes_beginnings_but_does_not_starve_them() {
        let passes = Passes::default();
        let enter = |errand| Box::pin(passes.enter(errand));
        let mut inside = Vec::from_iter((0..AT_ONCE).map(|_| enter(Errand::Begin).now_or_never()));
        let (mut beginning, mut follow_up) = (enter(Errand::Begin), enter(Errand::FollowUp));
        assert!((&mut beginning).now_or_never().is_none());
        assert!((&mut follow_up).now_or_never().is_none());

        inside.pop();
        assert!((&mut beginning).now_or_never().is_none());
        let entered = follow_up.now_or_never().unwrap();

        let mut later = enter(Errand::FollowUp);
        assert!((&mut later).now_or_never().is_none());
        drop(entered);
        assert!((&mut later).now_or_never().is_none());
        assert!(beginning.now_or_never().is_some());
    }
}
