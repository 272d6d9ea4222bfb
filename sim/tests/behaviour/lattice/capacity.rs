//! NAT gateways and fallbacks, from the LatticeCluster to AWS.

use capra_controllers::store::ObjectKind::AWSMachineTemplate;
use capra_plan::aws::Kind;
use capra_plan::lattice::CLONED_FROM;

use super::*;

async fn has_gateways(world: &World, count: usize) {
    let live = || [Kind::NatGateway, Kind::Address].map(|kind| world.live_count(kind));
    let what = format!("there are {count} gateways");
    world.eventually(&what, || live() == [count; 2]).await;
}

fn templates(world: &World) -> Vec<(String, bool)> {
    let all = world.store.list(AWSMachineTemplate);
    let is_public = |it: &Value| it["spec"]["template"]["spec"]["publicIP"] == true;
    (all.iter().map(|it| (Key::of(it).name, is_public(it)))).collect()
}

fn machine_from(world: &World, template: &str) -> Key {
    let spec = &world.get(AWSMachineTemplate, &child(template))["spec"]["template"]["spec"];
    let object = json!({"metadata": {"annotations": {CLONED_FROM: template}}, "spec": spec});
    let machine = world.machine(&child("demo"), "first").control_plane();
    let machine = machine.zone("us-west-2a").object(object);
    machine.bootstrap(b"#cloud-config").create()
}

#[tokio::test(start_paused = true)]
async fn the_layout_can_be_edited_every_way() {
    let world = provisioned(aws(json!({"natGateways": "Single"}))).await;
    has_gateways(&world, 1).await;
    let before = templates(&world);

    edit(&world, aws(json!({"natGateways": null})));
    has_gateways(&world, 3).await;
    assert_eq!(templates(&world), before);

    // The control plane has a machine in a private subnet until it says otherwise.
    report(&world, KubeadmControlPlane, CONTROL_PLANE, 1);
    edit(&world, aws(json!({"natGateways": "None"})));
    says(&world, &["SpecAccepted=False MachinesMoving"]).await;
    sleep(minutes(10)).await;
    assert_eq!(world.live_count(Kind::NatGateway), 3);
    report(&world, KubeadmControlPlane, CONTROL_PLANE, 1);
    has_gateways(&world, 0).await;
    assert!(templates(&world).iter().all(|(_, public)| *public));

    edit(&world, aws(json!({"natGateways": "Single"})));
    let turns_private = || templates(&world).iter().any(|(_, public)| !public);
    world
        .eventually("machines turn private", turns_private)
        .await;
    assert!(world.holds(AWSCluster, &child("demo"), "RouteTablesReady"));
    assert_eq!(world.live_count(Kind::NatGateway), 1);
}

#[tokio::test(start_paused = true)]
async fn with_no_gateway_a_machine_has_a_public_address() {
    let world = provisioned(aws(json!({"natGateways": "None"}))).await;
    let machine = machine_from(&world, CONTROL_PLANE);
    world.ready(AWSMachine, &machine).await;

    assert!(world.instance(&machine).interfaces[0].public_ip.is_some());
    assert_eq!(world.created(Kind::NatGateway), 0);
}

#[tokio::test(start_paused = true)]
async fn a_fallback_that_is_added_frees_a_machine_that_is_stuck() {
    let world = provisioned(json!({})).await;
    let pool = ("us-west-2a".to_owned(), "m5.xlarge".to_owned());
    world.account.change_weather(|it| {
        it.capacity.insert(pool, 0);
    });
    let (machine, before) = (machine_from(&world, CONTROL_PLANE), templates(&world));
    let refusal = ["InsufficientInstanceCapacity"];
    world.says(AWSMachine, &machine, &refusal).await;

    edit(
        &world,
        aws(json!({"cpFallbackInstanceTypes": ["m5.large"]})),
    );

    world.ready(AWSMachine, &machine).await;
    let shown = || status(&world)["hosts"]["items"][0]["inventory"]["instanceType"] == "m5.large";
    world.eventually("the status has its type", shown).await;
    assert_eq!(templates(&world), before);
}
