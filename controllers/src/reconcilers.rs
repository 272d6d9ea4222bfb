//! The reconcilers, and what they have in common.

mod cluster;
mod held;
mod home;
mod identity;
pub mod lattice;
mod machine;
mod pool;
mod session;
mod stop;
mod supplies;
mod template;

use capra_api::condition::Condition;
use capra_plan::Moment;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use cluster::ClusterReconciler;
pub use held::Held;
pub use lattice::{LatticeReconciler, applied};
pub use machine::MachineReconciler;
pub use pool::PoolReconciler;
pub use template::TemplateReconciler;

use crate::cache::{Cache, Table};
use crate::object::Object;
use crate::passes::Errand;
use crate::store::{ObjectKind, StoreError};

/// When the next pass is due if nothing else prompts it.
pub type Next = Result<Option<Moment>, StoreError>;

/// A value of this type is what one object's worker remembers between passes.
pub trait Reconciler: Default + Send + 'static {
    type Spec: Serialize + DeserializeOwned + Default + Clone + PartialEq + Send + Sync;
    type Status: Serialize + DeserializeOwned + Default + Clone + PartialEq + Send + Sync;

    const KIND: ObjectKind;
    /// Its name in metrics.
    const NAME: &'static str;
    const FINALIZER: &'static str;

    fn table(cache: &Cache) -> &Table<Self::Spec, Self::Status>;
    fn conditions(status: &mut Self::Status) -> &mut Vec<Condition>;
    fn is_ready(status: &Self::Status) -> bool;
    fn reconcile(&mut self, held: &mut Held<Self>) -> impl Future<Output = Next> + Send;

    /// It goes by the object alone, so that it holds after a restart too.
    fn errand(object: &Object<Self::Spec, Self::Status>) -> Errand {
        match object.ledger.is_some() && !object.meta.is_deleting() {
            true => Errand::FollowUp,
            false => Errand::Begin,
        }
    }
}
