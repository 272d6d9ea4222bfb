//! A LatticeCluster's AWSCluster, identity and machine specs.

use capra_api::hooks::BOOTSTRAP_SSH_RULE;
use capra_api::object::ObjectKind;
use capra_api::{capi, keys};
use serde_json::{Value, json};

use super::child::{Parent, annotation};
use super::{
    NodeGroup, addons, egress, hooks, images, namespace, node_setup, pod_roles, rke2, tags,
    target_role,
};
use crate::iam_policy::BUCKET_PREFIX;
use crate::{given, names};

const API_PORT: i32 = 6443;
/// Where RKE2's nodes register.
const SUPERVISOR_PORT: i32 = 9345;
const ANYWHERE: &str = "0.0.0.0/0";
/// What stands for "the VPC and the networks joined to it" where their ranges are not known.
pub(super) const PRIVATE_RANGES: [&str; 4] = [
    "10.0.0.0/8",
    "172.16.0.0/12",
    "192.168.0.0/16",
    "100.64.0.0/10",
];

const LONGEST_BUCKET: usize = 63;

pub(super) fn identity(parent: &Parent) -> Option<Value> {
    let mut spec = json!({
        "roleARN": target_role(parent.aws)?,
        "sourceIdentityRef": {"kind": "AWSClusterControllerIdentity", "name": "default"},
        "allowedNamespaces": {"list": [namespace(parent.name)]},
        // AWS limits role chaining to one hour. A presigned URL expires with its session.
        "durationSeconds": 3600,
    });
    if let Some(id) = given(&parent.aws.account.as_ref()?.external_id) {
        spec["externalID"] = json!(id);
    }
    Some(parent.cluster_scoped(
        ObjectKind::AWSClusterRoleIdentity,
        &namespace(parent.name),
        spec,
    ))
}

/// Adds the tags, the identity and the bastion, which an AWSManagedControlPlane spells alike.
pub(super) fn add_shared(parent: &Parent, spec: &mut Value) {
    let aws = parent.aws;
    let tags = tags(parent.spec);
    if !tags.is_empty() {
        spec["additionalTags"] = json!(tags);
    }
    if aws.account.is_some() {
        spec["identityRef"] = json!({"kind": ObjectKind::AWSClusterRoleIdentity.name(), "name": namespace(parent.name)});
    }
    if let Some(bastion) = &aws.bastion {
        spec["bastion"] = json!({"enabled": true, "allowedCIDRBlocks": bastion.allowed_cidrs});
        if let Some(type_) = given(&bastion.instance_type) {
            spec["bastion"]["instanceType"] = json!(type_);
        }
    }
}

pub(super) fn aws_cluster(parent: &Parent) -> Value {
    let aws = parent.aws;
    let mut spec = json!({
        "region": aws.region,
        "sshKeyName": aws.ssh_key_name,
        "controlPlaneLoadBalancer": load_balancer(parent),
        "network": network(parent),
    });
    add_shared(parent, &mut spec);
    if let Some(ignition) = &aws.ignition {
        let name = given(&ignition.bucket).map_or_else(|| bucket(parent), String::from);
        // A bucket policy would have to name roles, and only their profiles are known here.
        spec["s3Bucket"] = json!({"name": name, "presignedURLDuration": "1h0m0s"});
    }

    let mut child = parent.child(ObjectKind::AWSCluster, parent.name, spec);
    let annotations = &mut child["metadata"]["annotations"];
    annotations[keys::SPREAD_MACHINES] = json!("true");
    if hooks::boots_early(parent) {
        annotations[keys::BOOT_EARLY] = json!("true");
    }
    let later = parent.spec.nodes.control_plane - 1;
    if later > 0 && hooks::installs_without_hooks(parent) {
        annotations[keys::STANDBY_COUNT] = json!(later.to_string());
    }
    if let Some(adopt) = annotation(parent.object, keys::ADOPT) {
        annotations[keys::ADOPT] = json!(adopt);
    }
    hooks::annotate(parent, annotations);
    images::annotate(parent, annotations);
    pod_roles::annotate(parent, annotations);
    child
}

fn bucket(parent: &Parent) -> String {
    let stored = parent
        .live
        .aws_cluster()
        .and_then(|it| capi::AWSCluster(it).bucket());
    stored.map_or_else(|| new_bucket(parent, parent.name), String::from)
}

/// Bucket names are global, so the name includes the UID. A move changes the UID, so a stored name
/// must take precedence.
pub(super) fn new_bucket(parent: &Parent, stem: &str) -> String {
    let uid = parent.object.metadata.uid.as_deref().unwrap_or_default();
    let hash = names::digest(&[uid.as_bytes(), parent.aws.region.as_bytes()]);
    names::fit(&format!("{BUCKET_PREFIX}{stem}-{hash:.10}"), LONGEST_BUCKET)
}

/// The rule that restricts the API. A private endpoint that was open to every range from the start stays so.
fn allow_list(parent: &Parent) -> Option<Value> {
    let is_restricted = |aws_cluster: &Value| {
        let mut rules = capi::AWSCluster(aws_cluster).api_rules().into_iter();
        rules.any(|it| it["description"] == keys::API_ALLOW_LIST_RULE)
    };
    let ranges = match parent.aws.api_allowed_cidrs.as_slice() {
        [] if parent.is_private() && parent.live.aws_cluster().is_none_or(is_restricted) => {
            json!(PRIVATE_RANGES)
        }
        [] => return None,
        listed => json!(listed),
    };
    Some(tcp(
        keys::API_ALLOW_LIST_RULE,
        API_PORT,
        "cidrBlocks",
        ranges,
    ))
}

fn load_balancer(parent: &Parent) -> Value {
    let aws = parent.aws;
    let mut spec = json!({
        "loadBalancerType": "nlb",
        "scheme": if parent.is_private() { "internal" } else { "internet-facing" },
        "healthCheckProtocol": "HTTPS",
    });
    if !aws.load_balancer_subnet_ids.is_empty() {
        spec["subnets"] = json!(aws.load_balancer_subnet_ids);
    }
    if parent.is_rke2() {
        // RKE2's API server refuses an anonymous health check.
        spec["healthCheckProtocol"] = json!("TCP");
    }
    let api = allow_list(parent);
    if parent.is_rke2() && rke2::registers_at_endpoint(parent) {
        spec["additionalListeners"] = json!([{"port": SUPERVISOR_PORT, "protocol": "TCP"}]);
        // The nodes' source addresses are known only behind the cluster's own NAT gateways.
        let (source, from) = if parent.is_private() && api.is_some() {
            let mut ranges = PRIVATE_RANGES.to_vec();
            ranges.extend(aws.vpc_range().filter(|it| !PRIVATE_RANGES.contains(it)));
            ("cidrBlocks", json!(ranges))
        } else if parent.is_private()
            || given(&aws.vpc_id).is_some()
            || egress::has_public_machines(parent)
        {
            ("cidrBlocks", json!([ANYWHERE]))
        } else {
            ("natGatewaysIPsSource", json!(true))
        };
        // Any rule here takes the place of the default one for the API.
        let api =
            api.unwrap_or_else(|| tcp("Kubernetes API", API_PORT, "cidrBlocks", json!([ANYWHERE])));
        spec["ingressRules"] = json!([api, tcp("RKE2 supervisor", SUPERVISOR_PORT, source, from)]);
    } else if let Some(api) = api {
        spec["ingressRules"] = json!([api]);
    }
    spec
}

/// Adds the VPC and its subnets to a network.
pub(super) fn add_vpc(parent: &Parent, spec: &mut Value) {
    let aws = parent.aws;
    match given(&aws.vpc_id) {
        Some(id) => {
            spec["vpc"] = json!({"id": id});
            spec["subnets"] = subnets(parent);
        }
        None => spec["vpc"] = json!({"cidrBlock": aws.vpc_range()}),
    }
    if let Some(layout) = egress::nat_gateways(parent) {
        spec["vpc"]["natGateways"] = json!(layout);
    }
}

fn network(parent: &Parent) -> Value {
    let aws = parent.aws;
    let near = aws
        .vpc_range()
        .map_or_else(|| PRIVATE_RANGES.to_vec(), |range| vec![range]);
    let mut spec = json!({"nodePortIngressRuleCidrBlocks": near});
    add_vpc(parent, &mut spec);
    if let Some(rules) = addons::cni_rules(parent) {
        spec["cni"] = json!({"cniIngressRules": rules});
    }

    let mut rules = Vec::new();
    if parent.is_rke2() {
        let roles = json!(["apiserver-lb", "controlplane", "node"]);
        rules.push(tcp(
            "RKE2 supervisor",
            SUPERVISOR_PORT,
            "sourceSecurityGroupRoles",
            roles,
        ));
    }
    if let Some(ssh) = &aws.bootstrap_ssh
        && !hooks::results(parent).bootstrap_destroyed
    {
        rules.push(tcp(
            BOOTSTRAP_SSH_RULE,
            22,
            "cidrBlocks",
            json!(ssh.allowed_cidrs),
        ));
    }
    if !rules.is_empty() {
        spec["additionalControlPlaneIngressRules"] = json!(rules);
    }
    spec
}

/// Every private subnet listed here makes its zone a failure domain, so only the control plane's are
/// listed. Workers and a private load balancer name their subnets directly.
fn subnets(parent: &Parent) -> Value {
    let aws = parent.aws;
    let public = aws
        .load_balancer_subnet_ids
        .iter()
        .filter(|id| !parent.is_private() && !aws.cp_subnet_ids.contains(id));
    aws.cp_subnet_ids
        .iter()
        .chain(public)
        .map(|id| json!({"id": id}))
        .collect()
}

pub(super) fn tcp(description: &str, port: i32, source: &str, from: Value) -> Value {
    json!({"description": description, "protocol": "tcp", "fromPort": port, "toPort": port, source: from})
}

fn volume(parent: &Parent, size: i64, type_: &str) -> Value {
    let mut volume = json!({"size": size, "type": type_, "encrypted": true});
    if let Some(key) = given(&parent.aws.kms_key_id) {
        volume["encryptionKey"] = json!(key);
    }
    volume
}

pub(super) fn machine(parent: &Parent, group: &NodeGroup, copied_image: Option<&str>) -> Value {
    let mut spec = json!({
        "instanceType": group.instance_type,
        "iamInstanceProfile": hooks::profile(parent, group),
        // The AWSCluster has this too. It is repeated here so that a new key rolls the machines.
        "sshKeyName": parent.aws.ssh_key_name,
        "rootVolume": volume(parent, group.root_volume_size_gb, &group.root_volume_type),
        // A hop limit of 1 reaches only the host network, so no ordinary pod gets the node's role.
        "instanceMetadataOptions": {"httpTokens": "required", "httpPutResponseHopLimit": 1},
    });
    if let Some(id) = group.ami_id.as_deref().or(copied_image) {
        spec["ami"] = json!({"id": id});
    } else if parent.is_rke2() {
        // The Machine's version ends in +rke2r1, which no image's name has.
        spec["imageLookupFormat"] = json!(format!(
            "capa-ami-{{{{.BaseOS}}}}-?{}-*",
            parent.version_of(group)
        ));
    }
    if !group.subnet_ids.is_empty() {
        // Sorted, so that listing them in another order rolls nothing.
        let ids = std::collections::BTreeSet::from_iter(&group.subnet_ids);
        spec["subnet"] = json!({"filters": [{"name": "subnet-id", "values": ids}]});
    }
    for (device, data) in node_setup::devices(group) {
        let mut volume = volume(parent, data.size_gb, "gp3");
        volume["deviceName"] = json!(device);
        node_setup::append(&mut spec["nonRootVolumes"], [volume]);
    }
    let groups =
        std::collections::BTreeSet::from_iter(group.security_groups.iter().map(|(id, _)| id));
    if !groups.is_empty() {
        spec["additionalSecurityGroups"] = groups.iter().map(|id| json!({"id": id})).collect();
    }
    if !group.tags.is_empty() {
        spec["additionalTags"] = json!(group.tags);
    }
    if let Some(proxy) = node_setup::proxy(parent) {
        spec["cloudInit"] = json!({"proxy": proxy});
    }
    if group.spot {
        spec["spotMarketOptions"] = json!({});
    }
    if group.spot && group.falls_back_to_on_demand {
        spec["fallbackToOnDemand"] = json!(true);
    }
    if !group.fallback_types.is_empty() {
        spec["fallbackInstanceTypes"] = json!(group.fallback_types);
    }
    if egress::machines_are_public(parent) {
        spec["publicIP"] = json!(true);
    }
    if parent.aws.ignition.is_some() {
        // The version that kubeadm's bootstrap provider writes.
        spec["ignition"] = json!({"version": "2.3", "storageType": "ClusterObjectStore"});
    }
    spec
}
