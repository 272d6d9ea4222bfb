//! The reconcilers, the webhooks, and the manager that runs them.
//!
//! Internal to capra: nothing here is a stable interface.

mod cache;
mod context;
pub mod credentials;
mod dispatch;
mod events;
pub mod hooks;
mod identities;
mod index;
pub mod manager;
mod metrics;
mod object;
mod owners;
mod passes;
pub mod preflight;
pub mod preview;
mod reconcilers;
mod settings;
pub mod store;
pub mod survey;
mod turn;
mod worker;
pub mod workload;

pub use dispatch::reconcile;
pub use metrics::Metrics;
pub use settings::Settings;
