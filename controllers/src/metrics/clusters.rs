//! The metrics of each cluster. They are read from the cache at each scrape, so none outlives its cluster.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Weak};

use capra_api::condition::Condition;
use capra_api::lattice::HostStage;
use capra_plan::core::conditions::{self, READY};
use capra_plan::lattice::namespace;
use capra_plan::lattice::status::SPEC_ACCEPTED;
use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use crate::cache::Cache;
use crate::context::Context;
use crate::object::{AwsMachine, is_standby};
use crate::store::Key;

#[derive(Debug, Default)]
pub struct ClusterMetrics {
    context: Mutex<Weak<Context>>,
    repairs: Mutex<BTreeMap<Key, u64>>,
}

#[derive(Default)]
struct Row {
    is_ready: bool,
    /// `None` for a plain Cluster.
    is_refused: Option<bool>,
    machines: BTreeMap<String, i64>,
}

impl ClusterMetrics {
    pub(super) fn new(registry: &mut Registry) -> Arc<Self> {
        let metrics = Arc::<Self>::default();
        registry.register_collector(Box::new(metrics.clone()));
        metrics
    }

    pub fn follow(&self, context: &Arc<Context>) {
        *self.context.lock() = Arc::downgrade(context);
    }

    pub fn repaired(&self, cluster: &Key, writes: u64) {
        *self.repairs.lock().entry(cluster.clone()).or_default() += writes;
    }

    pub fn forget(&self, cluster: &Key) {
        self.repairs.lock().remove(cluster);
    }
}

fn is_ready(all: &[Condition]) -> bool {
    conditions::find(all, READY).is_some_and(conditions::is_true)
}

fn stage(machine: &AwsMachine) -> HostStage {
    let all = machine.status.as_ref().map_or(&[][..], |it| &it.conditions);
    match conditions::find(all, READY) {
        _ if machine.meta.is_deleting() => HostStage::Deleting,
        Some(it) if conditions::is_true(it) => HostStage::Done,
        Some(it) if conditions::is_problem(it) => HostStage::Failed,
        _ => HostStage::Launching,
    }
}

fn rows(context: &Context, cache: &Cache) -> BTreeMap<Key, Row> {
    let mut rows = BTreeMap::new();
    for object in cache
        .aws_clusters
        .values()
        .filter(|it| context.is_in_shard(&it.meta))
    {
        let Some(cluster) = object
            .cluster()
            .filter(|_| !crate::object::is_externally_managed(object))
        else {
            continue;
        };
        let mut row = Row {
            is_ready: object
                .status
                .as_ref()
                .is_some_and(|it| is_ready(&it.conditions)),
            ..Row::default()
        };
        for machine in cache.machines_of(&cluster).filter(|it| !is_standby(it)) {
            *row.machines.entry(stage(machine).to_string()).or_default() += 1;
        }
        rows.insert(cluster, row);
    }
    for object in cache
        .lattices
        .values()
        .filter(|it| context.is_in_shard(&it.meta))
    {
        let all = object.status.as_ref().map_or(&[][..], |it| &it.conditions);
        let stages = object
            .status
            .iter()
            .flat_map(|it| &it.hosts)
            .flat_map(|it| &it.by_stage);
        let row = Row {
            is_ready: is_ready(all),
            is_refused: Some(
                conditions::find(all, SPEC_ACCEPTED).is_some_and(conditions::is_problem),
            ),
            machines: stages
                .map(|(stage, count)| (stage.clone(), i64::from(*count)))
                .collect(),
        };
        rows.insert(
            Key::new(&namespace(&object.meta.name), &object.meta.name),
            row,
        );
    }
    rows
}

/// Each sample is a cluster, a stage if the metric has that label, and a value.
fn family<'a, M: EncodeMetric>(
    encoder: &mut DescriptorEncoder,
    (name, help, type_): (&str, &str, MetricType),
    samples: impl Iterator<Item = (&'a Key, Option<&'a str>, M)>,
) -> fmt::Result {
    let mut encoder = encoder.encode_descriptor(name, help, None, type_)?;
    for (key, stage, metric) in samples {
        let mut labels = vec![
            ("cluster_namespace", key.namespace.as_str()),
            ("cluster", key.name.as_str()),
        ];
        labels.extend(stage.map(|it| ("stage", it)));
        metric.encode(encoder.encode_family(&labels)?)?;
    }
    Ok(())
}

impl Collector for ClusterMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let Some(context) = self.context.lock().upgrade() else {
            return Ok(());
        };
        let rows = rows(&context, &context.cache.read());
        let (encoder, flag) = (&mut encoder, |is_set: bool| {
            ConstGauge::new(i64::from(is_set))
        });
        family(
            encoder,
            (
                "capra_cluster_ready",
                "Whether the cluster is ready.",
                MetricType::Gauge,
            ),
            rows.iter()
                .map(|(key, row)| (key, None, flag(row.is_ready))),
        )?;
        family(
            encoder,
            (
                "capra_cluster_edit_refused",
                "Whether a LatticeCluster's spec is not in effect.",
                MetricType::Gauge,
            ),
            rows.iter()
                .filter_map(|(key, row)| Some((key, None, flag(row.is_refused?)))),
        )?;
        family(
            encoder,
            (
                "capra_cluster_machines",
                "The cluster's machines in each stage.",
                MetricType::Gauge,
            ),
            rows.iter().flat_map(|(key, row)| {
                (row.machines.iter())
                    .map(move |(stage, count)| (key, Some(stage.as_str()), ConstGauge::new(*count)))
            }),
        )?;
        let repairs = self.repairs.lock();
        family(
            encoder,
            (
                "capra_cluster_drift_repairs",
                "Writes to AWS that undid drift in the cluster's infrastructure.",
                MetricType::Counter,
            ),
            rows.keys().map(|key| {
                (
                    key,
                    None,
                    ConstCounter::new(repairs.get(key).copied().unwrap_or(0)),
                )
            }),
        )
    }
}
