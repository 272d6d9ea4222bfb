//! Reads what the hooks need, and finds what they have made.

use std::collections::BTreeSet;

use capra_plan::aws::tags::CLUSTER_ID;
use capra_plan::aws::*;
use capra_plan::iam_policy::{HOOK_PATH, POD_PATH};
use capra_plan::installer::{self as hooks, REGION};
use futures::future::try_join_all;
use futures::try_join;

use super::{AccountSet, filtered, only};
use crate::Account;
use crate::merge::By;

impl AccountSet {
    async fn read(&self, query: &Query, balancers: &[&str]) -> Result<Vec<Resource>, AwsError> {
        match query {
            Query::Filtered {
                kind: kind @ (Kind::LoadBalancer | Kind::ClassicLoadBalancer),
                ..
            } => {
                let listed = self.own.list(*kind).await?;
                let named = (listed.iter()).filter(|it| balancers.contains(&it.id().as_str()));
                Ok(named.cloned().collect())
            }
            Query::Records { zone, .. }
            | Query::Named {
                kind: Kind::HostedZone,
                name: zone,
            } => {
                let account = self.zones.get(zone).unwrap_or(&self.own);
                account.describe(query).await
            }
            Query::Filtered {
                kind: Kind::Boundary,
                ..
            } => match self.own.describe(query).await {
                // A policy that demands a boundary also allows this read, so a denial means there is none.
                Err(error) if error.category() == Category::Denied => Ok(Vec::new()),
                found => found,
            },
            Query::OfCluster {
                kind: Kind::PodIdentity,
                ..
            } => match self.own.describe(query).await {
                // The rest of the cluster must not stop for this. The request that follows is denied too, and says so.
                Err(error) if error.category() == Category::Denied => Ok(Vec::new()),
                found => found,
            },
            Query::Filtered { kind, filters }
                if filters.len() == 1
                    && By::ClusterId.filter_name(*kind) == Some(&filters[0].name) =>
            {
                self.own
                    .find(*kind, By::ClusterId, &filters[0].values)
                    .await
            }
            // Many clusters ask for the same instance types and published images.
            Query::InstanceType { .. }
            | Query::Filtered {
                kind: Kind::Image, ..
            } => Ok(self.own.describe_once(query).await?.to_vec()),
            _ => self.own.describe(query).await,
        }
    }
}

/// Reads in rounds, until `reads` asks for nothing new. Only the load balancers in `balancers` are kept.
pub(super) async fn read_in_rounds(
    accounts: &AccountSet,
    balancers: &[&str],
    reads: impl Fn(&[Resource]) -> Vec<Query>,
) -> Result<Vec<Resource>, AwsError> {
    let (mut asked, mut found) = (BTreeSet::new(), Vec::<Resource>::new());
    loop {
        let mut round = reads(&found);
        round.retain(|query| asked.insert(query.clone()));
        if round.is_empty() {
            return Ok(found);
        }
        let sent = Vec::from_iter(round.iter().map(|query| accounts.read(query, balancers)));
        let answers = try_join_all(sent).await?;
        for (query, answer) in round.iter().zip(answers) {
            match query {
                Query::ZoneTags { .. } => add_tags(&mut found, &answer),
                _ => found.extend(answer),
            }
        }
    }
}

fn add_tags(resources: &mut [Resource], tagged: &[Resource]) {
    for resource in resources {
        if let Some(same) = tagged.iter().find(|it| it.id() == resource.id()) {
            resource.tags_mut().clone_from(same.tags());
        }
    }
}

/// Every role, instance profile, image, snapshot and zone that hooks have made for a cluster of the
/// region, each with its owner's ID among its tags.
pub async fn tagged(account: &Account, region: &str) -> Result<Vec<Resource>, AwsError> {
    let (roles, profiles, images, snapshots, zones) = try_join!(
        of_iam(account, Kind::IamRole, region),
        of_iam(account, Kind::InstanceProfile, region),
        copies(account, Kind::Image),
        copies(account, Kind::EbsSnapshot),
        private_zones(account, region),
    )?;
    Ok([roles, profiles, images, snapshots, zones].concat())
}

/// The OIDC providers that have been made for clusters of the region.
pub async fn providers(account: &Account, region: &str) -> Result<Vec<Resource>, AwsError> {
    let (kind, mut found) = (Kind::OidcProvider, Vec::new());
    let listed = account.describe(&filtered(kind, &[])).await?;
    for provider in listed
        .iter()
        .filter(|it| it.id().contains(&format!(".s3.{region}.")))
    {
        found.extend(account.describe(&Query::named(kind, provider.id())).await?);
    }
    found.retain(|it| tags::has(it.tags(), REGION, region));
    Ok(found)
}

/// The account's public hosted zones.
pub async fn public_zones(account: &Account) -> Result<Vec<Resource>, AwsError> {
    let mut zones = account.describe(&filtered(Kind::HostedZone, &[])).await?;
    zones.retain(|zone| HostedZone::within(zone).is_some_and(|it| !it.private));
    Ok(zones)
}

async fn of_iam(account: &Account, kind: Kind, region: &str) -> Result<Vec<Resource>, AwsError> {
    let mut found = Vec::new();
    for listed in account.describe(&filtered(kind, &[])).await? {
        let path = IamRole::within(&listed).map(|it| &it.path);
        let path = path.or(InstanceProfile::within(&listed).map(|it| &it.path));
        if path.is_some_and(|path| path == HOOK_PATH || path == POD_PATH) {
            let with_tags = Query::named(kind, iam_name(listed.id()));
            found.extend(account.describe(&with_tags).await?);
        }
    }
    found.retain(|it| tags::has(it.tags(), REGION, region));
    Ok(found)
}

async fn copies(account: &Account, kind: Kind) -> Result<Vec<Resource>, AwsError> {
    let query = filtered(kind, &[("tag-key", CLUSTER_ID)]);
    let mut found = account.describe(&query).await?;
    found.retain(|it| hooks::is_copy(it.tags()) && !it.is_defunct());
    Ok(found)
}

async fn private_zones(account: &Account, region: &str) -> Result<Vec<Resource>, AwsError> {
    let listed = account.describe(&filtered(Kind::HostedZone, &[])).await?;
    let listed = Vec::from_iter(only::<HostedZone>(&listed));
    let mut found = Vec::new();
    for zone in listed {
        let Some(owner) = hooks::owner_in_region(zone, region) else {
            continue;
        };
        let query = Query::ZoneTags {
            zone: zone.id.to_string(),
        };
        let tagged = account.describe(&query).await?;
        let mut zone = zone.clone();
        zone.tags = Tags::from_iter(tagged.iter().flat_map(|it| it.tags().clone()));
        // A crash just after its creation may have left the zone untagged.
        zone.tags.insert(CLUSTER_ID.into(), owner.into());
        found.push(zone.into());
    }
    Ok(found)
}
