//! Merges concurrent reads into one request, so that the number of requests grows with accounts
//! rather than with objects.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use capra_plan::aws::tags::{CLUSTER_ID, MACHINE_NAME, ROLE};
use capra_plan::aws::*;
use futures::future::try_join_all;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep};

use crate::Account;

/// EC2's limit for one request.
const MOST_VALUES: usize = 200;
/// Auto Scaling's limit for one filter.
const MOST_SCALING_VALUES: usize = 5;
/// How many reads that cannot be merged are sent side by side.
const SINGLE_READS: usize = 5;
/// A longer value can match nothing, and would fail the merged request for every caller.
const LONGEST_VALUE: usize = 255;
/// How long the first read of a batch waits for others to join.
pub(crate) const WINDOW: Duration = Duration::from_millis(100);

/// What a read selects on. It is always sent as a filter, since one unknown ID fails a whole request by ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum By {
    Id,
    Vpc,
    TagKey,
    Token,
    MachineName,
    /// The tag with the ID of a cluster.
    ClusterId,
    /// CAPA's role tag.
    Role,
    /// A launch template's name.
    Name,
}

impl By {
    /// `None` if the kind has no such filter.
    pub fn filter_name(self, kind: Kind) -> Option<&'static str> {
        Some(match self {
            Self::Id => match kind.listing() {
                Listing::ByFilter(name) | Listing::ByFilterOrId(name) => name,
                Listing::ByTag | Listing::Whole(_) | Listing::WholeOrId | Listing::OwnQuery => {
                    return None;
                }
            },
            Self::Name => "launch-template-name",
            Self::Vpc => "vpc-id",
            Self::TagKey => "tag-key",
            Self::Token => "client-token",
            Self::MachineName => "tag:MachineName",
            Self::ClusterId => "tag:capra.lattice.dev/cluster-id",
            Self::Role => "tag:sigs.k8s.io/cluster-api-provider-aws/role",
        })
    }

    fn most_values(self, kind: Kind) -> usize {
        match (
            kind.describe_action().service == Service::AutoScaling,
            self == Self::Id,
        ) {
            (true, true) => MOST_GROUP_NAMES,
            (true, false) => MOST_SCALING_VALUES,
            (false, _) => MOST_VALUES,
        }
    }

    fn selects(self, resource: &Resource, values: &[String]) -> bool {
        let actual = match self {
            Self::TagKey => return values.iter().any(|key| resource.tags().contains_key(key)),
            Self::Id => Some(resource.id()),
            Self::Vpc => resource.vpc().map(|it| &**it),
            Self::MachineName => resource.tags().get(MACHINE_NAME),
            Self::ClusterId => resource.tags().get(CLUSTER_ID),
            Self::Role => resource.tags().get(ROLE),
            Self::Token => Instance::within(resource).map(|it| &it.token),
            Self::Name => LaunchTemplate::within(resource).map(|it| &it.name),
        };
        actual.is_some_and(|actual| values.contains(actual))
    }
}

fn is_listed_whole(kind: Kind) -> bool {
    matches!(kind.listing(), Listing::Whole(_) | Listing::WholeOrId)
}

/// EKS's listings give only names, so each resource needs a request of its own.
fn is_read_singly(kind: Kind) -> bool {
    kind.describe_action().service == Service::Eks
}

type Answer = Result<Arc<Vec<Resource>>, AwsError>;

/// A batch's result. Its values are sent in order, so a failure affects only the values from that one on.
#[derive(Clone, Default)]
struct Reading {
    found: Arc<Vec<Resource>>,
    failed_from: Option<(String, AwsError)>,
}

/// Reads with the same shape can be merged. With no `By`, the read lists the whole kind.
type Shape = (Kind, Option<By>);

#[derive(Default)]
pub(crate) struct Merger {
    queues: Mutex<BTreeMap<Shape, Queue>>,
}

#[derive(Default)]
struct Queue {
    open: Option<Arc<Batch>>,
    /// Locked while a batch is read. The next batch stays open meanwhile, so the slower AWS is, the
    /// more reads are merged.
    lock: Arc<tokio::sync::Mutex<()>>,
    batch_size: BatchSize,
}

/// How many values go into one request. A reply too large to arrive in time, or to arrive whole,
/// would fail on every retry, so the batch size shrinks while replies are slow or unusable and
/// grows while they are quick.
struct BatchSize(usize);

impl Default for BatchSize {
    fn default() -> Self {
        Self(MOST_VALUES / 4)
    }
}

impl BatchSize {
    fn adapt(&mut self, asked: usize, took: Duration, failure: Option<Category>) {
        if took > Duration::from_secs(4) || failure == Some(Category::Uncertain) {
            self.0 = (self.0 / 2).max(MOST_VALUES / 8);
        } else if took < Duration::from_secs(1) && asked == self.0 && failure.is_none() {
            self.0 = (self.0 * 2).min(MOST_VALUES);
        }
    }
}

#[derive(Default)]
struct Batch {
    values: Mutex<BTreeSet<String>>,
    reading: OnceCell<Reading>,
}

impl Account {
    /// The resources that have any of the values. The request starts after this call does, so the
    /// answer never predates the call.
    pub(crate) async fn find(
        &self,
        kind: Kind,
        by: By,
        values: &[String],
    ) -> Result<Vec<Resource>, AwsError> {
        let mut values = values.to_vec();
        values.retain(|value| value.len() <= LONGEST_VALUE && !value.contains(['*', '?', '\\']));
        // An empty filter would return everything, so empty `values` must yield no chunk and no request.
        let most = if is_listed_whole(kind) {
            usize::MAX
        } else {
            MOST_VALUES
        };
        let chunks = values.chunks(most).map(async |chunk| {
            let answer = self.read_with_others(kind, by, chunk).await?;
            let selected = answer.iter().filter(|resource| by.selects(resource, chunk));
            Ok(selected.cloned().collect::<Vec<_>>())
        });
        Ok(try_join_all(chunks.collect::<Vec<_>>()).await?.concat())
    }

    pub(crate) async fn list(&self, kind: Kind) -> Answer {
        self.merged((kind, None), &[]).await
    }

    /// Returns the whole answer of the batch that the values joined, including what other callers asked for.
    pub(crate) async fn read_with_others(&self, kind: Kind, by: By, values: &[String]) -> Answer {
        match is_listed_whole(kind) {
            _ if is_read_singly(kind) => {
                let queries = Vec::from_iter(values.iter().map(|arn| Query::of_eks_arn(kind, arn)));
                let reads = Vec::from_iter(queries.iter().map(|query| self.describe(query)));
                Ok(Arc::new(Box::pin(try_join_all(reads)).await?.concat()))
            }
            true => self.list(kind).await,
            false => self.merged((kind, Some(by)), values).await,
        }
    }

    /// How many IDs one request may ask about at present.
    pub(crate) fn batch_size_for_ids(&self, kind: Kind) -> usize {
        match is_listed_whole(kind) {
            _ if is_read_singly(kind) => SINGLE_READS,
            true => usize::MAX,
            false => self.with_queue((kind, Some(By::Id)), |queue| queue.batch_size.0),
        }
    }

    fn with_queue<T>(&self, shape: Shape, work: impl FnOnce(&mut Queue) -> T) -> T {
        work(self.merger.queues.lock().entry(shape).or_default())
    }

    async fn merged(&self, shape: Shape, values: &[String]) -> Answer {
        let (batch, lock) = self.with_queue(shape, |queue| {
            queue
                .open
                .take_if(|open| open.values.lock().len() + values.len() > MOST_VALUES);
            let batch = queue.open.get_or_insert_default().clone();
            batch.values.lock().extend(values.iter().cloned());
            (batch, queue.lock.clone())
        });
        let read = async || {
            sleep(WINDOW).await;
            let _guard = lock.lock().await;
            self.with_queue(shape, |queue| {
                queue.open.take_if(|open| Arc::ptr_eq(open, &batch))
            });
            let values = Vec::from_iter(batch.values.lock().iter().cloned());
            self.read_in_batches(shape, &values).await
        };
        // Boxed, since otherwise every waiter's future would be as large as the read that only one makes.
        let reading = batch.reading.get_or_init(|| Box::pin(read())).await;
        match &reading.failed_from {
            Some((first, error)) if values.is_empty() || values.iter().any(|it| it >= first) => {
                Err(error.clone())
            }
            _ => Ok(reading.found.clone()),
        }
    }

    async fn read_in_batches(&self, shape: Shape, mut values: &[String]) -> Reading {
        let ((kind, by), mut found) = (shape, Vec::new());
        let failed_from = loop {
            let batch_size = self.with_queue(shape, |queue| queue.batch_size.0);
            let most = by.map_or(batch_size, |by| by.most_values(kind));
            let (asked, rest) = values.split_at(batch_size.min(most).min(values.len()));
            // Without a filter the request lists everything, and the callers select from that.
            let name = by.and_then(|by| by.filter_name(kind));
            let filters = Vec::from_iter(name.map(|name| Filter {
                name: name.into(),
                values: asked.to_vec(),
            }));
            let began = Instant::now();
            let result = self.describe(&Query::Filtered { kind, filters }).await;
            let failure = result.as_ref().err().map(AwsError::category);
            self.with_queue(shape, |queue| {
                queue
                    .batch_size
                    .adapt(asked.len(), began.elapsed(), failure)
            });
            match result {
                Ok(more) => found.extend(more),
                Err(error) => break Some((asked.first().cloned().unwrap_or_default(), error)),
            }
            if rest.is_empty() {
                break None;
            }
            values = rest;
        };
        Reading {
            found: Arc::new(found),
            failed_from,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_batch_size_follows_the_time_that_replies_take() {
        let mut batch_size = BatchSize::default();
        let sizes = [
            (50, 0),
            (7, 0),
            (100, 0),
            (200, 0),
            (200, 30),
            (100, 30),
            (50, 30),
            (25, 30),
        ]
        .map(|(asked, seconds)| {
            batch_size.adapt(asked, Duration::from_secs(seconds), None);
            batch_size.0
        });
        assert_eq!(sizes, [100, 100, 200, 200, 100, 50, 25, 25]);
    }

    #[test]
    fn a_quick_failure_never_grows_the_batch_size() {
        let sizes = [Category::Denied, Category::Uncertain].map(|failure| {
            let mut batch_size = BatchSize(100);
            batch_size.adapt(100, Duration::ZERO, Some(failure));
            batch_size.0
        });
        assert_eq!(sizes, [100, 50]);
    }
}
