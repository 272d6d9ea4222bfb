mod capacity;
mod charts;
mod day_two;
mod eks;
mod hand_edits;
mod hooks;
mod options;
mod patches;
mod production;
mod upgrade;

use capra_api::admission::{Verdict, review};
use capra_api::lattice::{AwsConfig, Bootstrap};

use super::*;

const EXAMPLES: [&str; 2] = [
    include_str!("../../../templates/lattice-cluster.yaml"),
    include_str!("../../../templates/lattice-cluster-production.yaml"),
];

fn yaml<T: serde::de::DeserializeOwned>(text: &str) -> T {
    serde_saphyr::from_str(text).unwrap()
}

/// Parses an example and gives it a full version, as the checks would.
fn example(text: &str) -> LatticeCluster {
    let mut cluster: LatticeCluster = yaml(text);
    cluster.spec.provider.kubernetes.version = "1.32.0".into();
    cluster
}

fn demo() -> LatticeCluster {
    example(EXAMPLES[0])
}

fn shop() -> LatticeCluster {
    example(EXAMPLES[1])
}

fn aws(cluster: &mut LatticeCluster) -> &mut AwsConfig {
    cluster.spec.provider.config.aws.as_mut().unwrap()
}

/// The demo with more fields under `aws`.
fn demo_with(fields: &str) -> LatticeCluster {
    let mut cluster = demo();
    let mut all = json!(aws(&mut cluster));
    for (name, value) in yaml::<serde_json::Map<String, Value>>(fields) {
        all[name] = value;
    }
    *aws(&mut cluster) = serde_json::from_value(all).unwrap();
    cluster
}

/// The demo with a JSON merge patch of its spec, written in YAML.
fn edited(patch: &str) -> LatticeCluster {
    let mut cluster = json!(demo());
    json_patch::merge(&mut cluster["spec"], &yaml(patch));
    serde_json::from_value(cluster).unwrap()
}

fn fresh(cluster: &LatticeCluster) -> Vec<Value> {
    children(cluster, &[])
}

fn apply(cluster: &LatticeCluster, stored: &mut Vec<Value>) {
    for child in children(cluster, stored) {
        stored.retain(|it| key(it) != key(&child));
        stored.push(child);
    }
}

fn key(child: &Value) -> String {
    format!("{}/{}", child["kind"].as_str().unwrap(), child.name())
}

fn keys_of(all: &[Value]) -> Vec<String> {
    all.iter().map(key).collect()
}

fn find<'a>(all: &'a [Value], wanted: &str) -> &'a Value {
    all.iter().find(|it| key(it) == wanted).expect(wanted)
}

fn find_mut<'a>(all: &'a mut [Value], wanted: &str) -> &'a mut Value {
    all.iter_mut().find(|it| key(it) == wanted).expect(wanted)
}

/// The inner spec of a template or a MachineDeployment.
fn body<'a>(all: &'a [Value], wanted: &str) -> &'a Value {
    &find(all, wanted)["spec"]["template"]["spec"]
}

#[test]
fn children_come_in_the_order_to_apply_them() {
    let children = fresh(&demo());
    assert_eq!(
        keys_of(&children),
        [
            "Namespace/capi-demo",
            "AWSMachineTemplate/demo-control-plane",
            "AWSMachineTemplate/demo-md-0",
            "KubeadmConfigTemplate/demo-md-0",
            "AWSCluster/demo",
            "Cluster/demo",
            "KubeadmControlPlane/demo-control-plane",
            "MachineDeployment/demo-md-0",
            "MachineHealthCheck/demo-control-plane",
            "MachineHealthCheck/demo-md-0",
            "HelmChartProxy/demo-cloud-controller-manager",
            "HelmChartProxy/demo-cni",
        ]
    );
    assert_eq!(children[6]["spec"]["replicas"], 3);
    assert_eq!(children[7]["spec"]["replicas"], 5);
}

#[test]
fn what_is_written_is_wanted_again_as_it_is() {
    for cluster in [demo(), shop()] {
        let written = eventual_children(&cluster, &[]);
        let mut live = written.clone();
        let installed = live.iter_mut().find(|it| it["kind"] == "Cluster").unwrap();
        installed["metadata"]["annotations"][status::INSTALLED] = json!("true");
        assert_eq!(children(&cluster, &live), written);
        assert!(obsolete(&cluster, &written).is_empty());
    }
}

fn initialized(mut live: Vec<Value>) -> Vec<Value> {
    let cluster = live.iter_mut().find(|it| it["kind"] == "Cluster").unwrap();
    cluster["status"] = json!({"initialization": {"controlPlaneInitialized": true}});
    live
}

#[test]
fn machines_boot_early_only_until_the_control_plane_is_up_and_never_before_hooks() {
    let marks = |all: &[Value]| {
        let skipped = "machineset.cluster.x-k8s.io/skip-preflight-checks";
        [
            ("AWSCluster/demo", capra_api::keys::BOOT_EARLY),
            ("MachineDeployment/demo-md-0", skipped),
        ]
        .map(|(child, key)| find(all, child).annotation(key).map(String::from))
    };
    let first = fresh(&demo());
    assert_eq!(
        marks(&first),
        ["true", "ControlPlaneIsStable"].map(|it| Some(it.into()))
    );
    assert_eq!(
        marks(&children(&demo(), &initialized(first.clone()))),
        [None, None]
    );
    let mut hooked = demo();
    hooked
        .spec
        .provider
        .config
        .aws
        .as_mut()
        .unwrap()
        .create_iam_roles = Some(true);
    assert_eq!(marks(&children(&hooked, &first)), [None, None]);

    // Standbys are wanted for longer, since the later machines come once the control plane is up.
    let standbys = |cluster| {
        let all = children(cluster, &initialized(first.clone()));
        let count = find(&all, "AWSCluster/demo").annotation(capra_api::keys::STANDBY_COUNT);
        count.map(String::from)
    };
    assert_eq!([&demo(), &hooked].map(standbys), [Some("2".into()), None]);
}

#[test]
fn the_examples_and_their_children_are_admitted() {
    let mut rke2 = demo_with(
        "{vpcId: vpc-1, cpSubnetIds: [subnet-1], bootstrapSsh: {allowedCidrs: [10.0.0.0/8]}}",
    );
    rke2.spec.provider.kubernetes.bootstrap = Bootstrap::Rke2;
    let clusters = [
        demo(),
        shop(),
        rke2,
        demo_with("{amiId: ami-1, ignition: {}}"),
    ];
    let children = clusters.iter().flat_map(|it| eventual_children(it, &[]));
    for object in EXAMPLES.map(yaml::<Value>).into_iter().chain(children) {
        let verdict = review(object["kind"].as_str().unwrap(), &object, None, false);
        assert_eq!(verdict, Verdict::default(), "{}", key(&object));
    }
}

#[test]
fn a_leading_v_changes_nothing() {
    let mut cluster = demo();
    cluster.spec.provider.kubernetes.version = "v1.32.0".into();
    assert_eq!(fresh(&cluster), fresh(&demo()));
    assert_eq!(fresh(&cluster)[6]["spec"]["version"], "v1.32.0");
}

#[test]
fn the_watch_filter_and_adoption_are_passed_down() {
    let mut cluster = demo();
    cluster.metadata.labels = Some([(keys::WATCH_FILTER.into(), "blue".into())].into());
    cluster.metadata.annotations = Some([(keys::ADOPT.into(), "true".into())].into());
    let children = fresh(&cluster);
    let machines = [
        &children[6]["spec"]["machineTemplate"],
        &children[7]["spec"]["template"],
    ];
    for object in children.iter().chain(machines) {
        assert_eq!(object["metadata"]["labels"][keys::WATCH_FILTER], "blue");
        assert_eq!(object["metadata"]["labels"][keys::LATTICE_CLUSTER], "demo");
    }
    assert_eq!(children[4]["metadata"]["annotations"][keys::ADOPT], "true");
}

#[test]
fn the_longest_names_fit_in_labels() {
    let mut cluster = shop();
    cluster.metadata.name = Some("n".repeat(49));
    let pool = cluster.spec.nodes.pools[0].clone();
    cluster.spec.nodes.pools = ["a", "b"]
        .map(|end| capra_api::lattice::WorkerPool {
            name: format!("{end:p>63}"),
            ..pool.clone()
        })
        .into();
    let children = eventual_children(&cluster, &[]);
    assert!(children.iter().all(|it| it.name().len() <= 63));
    assert_eq!(
        std::collections::BTreeSet::from_iter(keys_of(&children)).len(),
        children.len()
    );
}
