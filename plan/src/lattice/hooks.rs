//! What a LatticeCluster asks of the hooks, and what waits for them.

use capra_api::capi;
use capra_api::hooks::{self, Dns, Hold, Hook, ImageCopy, Permissions, Results, Role, Settings};
use capra_api::lattice::HostRole;
use capra_api::object::ObjectExt;
use serde_json::{Value, json};

use super::child::Parent;
use super::status::is_installed;
use super::{NodeGroup, node_groups, tags};
use crate::given;

/// The ID includes the region, since IAM names are shared by all regions.
pub(super) fn id(parent: &Parent) -> String {
    format!("{}-{}", parent.name, parent.aws.region)
}

fn role(group: &NodeGroup) -> Role {
    let (name, permissions) = match group.role {
        HostRole::ControlPlane => ("master", Permissions::ControlPlane),
        _ => ("worker", Permissions::Node),
    };
    Role {
        name: name.into(),
        permissions,
        ..Role::default()
    }
}

pub(super) fn profile(parent: &Parent, group: &NodeGroup) -> String {
    let made = || crate::installer::profile_name(&id(parent), &role(group).name);
    group.profile.clone().unwrap_or_else(made)
}

pub(super) fn domain(parent: &Parent) -> Option<String> {
    Some(format!(
        "{}.{}",
        parent.name,
        parent.aws.dns.as_ref()?.base_domain
    ))
}

fn settings(parent: &Parent) -> Option<Settings> {
    let aws = parent.aws;
    let is_wanted = aws.create_iam_roles == Some(true)
        || aws.ami_copy.is_some()
        || aws.dns.is_some()
        || aws.ignition.is_some()
        || aws.bootstrap_ssh.is_some();
    // Once set, the settings stay, so that the hooks' resources are deleted with the cluster.
    let was_wanted = parent
        .live
        .aws_cluster()
        .is_some_and(|it| it.annotation(hooks::SETTINGS).is_some());
    let groups = node_groups(parent.object);
    let mut roles: Vec<Role> = groups
        .iter()
        .filter(|it| it.profile.is_none())
        .map(role)
        .collect();
    roles.dedup();
    let dns = aws
        .dns
        .as_ref()
        .filter(|dns| dns.user_provisioned != Some(true));
    (is_wanted || was_wanted).then(|| Settings {
        id: id(parent),
        tags: tags(parent.spec),
        roles,
        image: aws.ami_copy.as_ref().map(|it| ImageCopy {
            id: it.id.clone(),
            region: it.region.clone(),
        }),
        dns: dns.zip(domain(parent)).map(|(dns, domain)| Dns {
            domain,
            public_zone: (!parent.is_private()).then(|| dns.base_domain.clone()),
            hosted_zone: given(&dns.hosted_zone).map(String::from),
            hosted_zone_role: given(&dns.hosted_zone_role).map(String::from),
        }),
        ..Settings::default()
    })
}

fn own_holds(parent: &Parent) -> Vec<Hold> {
    let annotations = parent.object.metadata.annotations.iter().flatten();
    annotations
        .flat_map(|(key, owner)| crate::installer::holds_by(key, owner))
        .collect()
}

/// Whether the first machines boot while the network and the control plane are still coming up.
/// Hooks must end before any machine is made, and Ignition cannot wait for its data.
pub(super) fn boots_early(parent: &Parent) -> bool {
    installs_without_hooks(parent)
        && !parent
            .live
            .cluster()
            .is_some_and(|it| capi::Cluster(it).initialized())
}

pub(super) fn installs_without_hooks(parent: &Parent) -> bool {
    parent.waits && settings(parent).is_none() && !is_installed(parent.live.objects)
}

/// Adds the settings and the holds to the AWSCluster's annotations.
pub(super) fn annotate(parent: &Parent, annotations: &mut Value) {
    if let Some(settings) = settings(parent) {
        annotations[hooks::SETTINGS] = json!(settings.annotation());
    }
    for hold in own_holds(parent) {
        annotations[hold.key.as_str()] = json!(hold.owner);
    }
}

pub(super) fn results(parent: &Parent) -> Results {
    parent
        .live
        .aws_cluster()
        .map(crate::installer::results)
        .unwrap_or_default()
}

/// The copy that machines launch from, once there is one.
pub(super) fn copied_image(parent: &Parent) -> Option<String> {
    let source = &parent.aws.ami_copy.as_ref()?.id;
    let copy = results(parent).images.remove(source);
    copy.or_else(|| (!parent.waits).then(|| source.clone()))
}

/// Whether the first machine has to wait for the hooks. If a control plane exists it does not, even
/// when a move has dropped the hooks' status.
pub(super) fn awaits_ignition(parent: &Parent) -> bool {
    let live = parent.live;
    if !parent.waits || live.control_plane().is_some() {
        return false;
    }
    let others = [live.cluster(), live.aws_cluster()].into_iter().flatten();
    let mut holds = others
        .flat_map(crate::installer::holds_on)
        .chain(own_holds(parent));
    let is_done =
        (live.aws_cluster()).is_some_and(|it| it.has_condition(Hook::Ignition.condition(), "True"));
    holds.any(|hold| hold.hook <= Hook::Ignition) || (settings(parent).is_some() && !is_done)
}
