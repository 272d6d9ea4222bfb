//! Instances boot ahead for a new cluster's later control-plane machines.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use capra_api::keys;
use capra_plan::aws::{Kind, TargetGroup};
use capra_sim::account::ZONES;
use capra_sim::store::Verdict;

use crate::support::*;

/// A cluster in three zones whose first control-plane machine is ready.
async fn with_first_machine(world: &World, later: &str) -> Key {
    let annotations = json!({keys::BOOT_EARLY: "true", keys::STANDBY_COUNT: later});
    let cluster = world.cluster("default", "demo");
    let cluster = cluster
        .object(json!({"metadata": {"annotations": annotations}}))
        .create();
    world
        .ready(AWSMachine, &lead(world, &cluster, 0, json!({})))
        .await;
    settle().await;
    cluster
}

/// Such a cluster with two standbys, once its control plane is up.
async fn started() -> (World, Key) {
    let world = World::calm();
    let cluster = with_first_machine(&world, "2").await;
    assert_eq!(world.live_count(Kind::Instance), 3);
    let patch = json!({"metadata": {"annotations": {keys::BOOT_EARLY: null}}});
    world.patch(AWSCluster, &cluster, patch);
    (world, cluster)
}

fn lead(world: &World, cluster: &Key, index: usize, spec: Value) -> Key {
    let machine = world
        .machine(cluster, &format!("lead-{index}"))
        .control_plane();
    machine.zone(ZONES[index]).spec(spec).create()
}

fn targets(world: &World) -> usize {
    let groups = world.account.truth().all::<TargetGroup>();
    groups.iter().flat_map(|it| &it.targets).flatten().count()
}

async fn end_installation(world: &World, cluster: &Key) {
    let patch = json!({"metadata": {"annotations": {keys::STANDBY_COUNT: null}}});
    world.patch(AWSCluster, cluster, patch);
    sleep(minutes(5)).await;
}

#[tokio::test(start_paused = true)]
async fn later_machines_take_the_standbys_over_within_seconds() {
    let (world, cluster) = started().await;
    assert_eq!(targets(&world), 1);
    for index in [2, 1] {
        let machine = lead(&world, &cluster, index, json!({}));
        (world.within(seconds(3), "it is ready", || {
            world.is_ready(AWSMachine, &machine)
        }))
        .await;
        let instance = world.instance(&machine);
        assert_eq!(
            (&*instance.zone, &instance.tags["Name"]),
            (ZONES[index], &machine.name)
        );
    }
    settle().await;
    assert_eq!((world.created(Kind::Instance), targets(&world)), (3, 3));
    assert_eq!(
        (world.object_count(AWSMachine), world.calls("CreateSecret")),
        (3, 3)
    );
}

#[tokio::test(start_paused = true)]
async fn a_machine_that_differs_launches_its_own_in_place_of_one_and_unused_standbys_are_terminated()
 {
    let (world, cluster) = started().await;
    let larger = lead(&world, &cluster, 1, json!({"instanceType": "m5.xlarge"}));
    world.ready(AWSMachine, &larger).await;
    assert_eq!(world.instance(&larger).instance_type, "m5.xlarge");
    settle().await;
    assert_eq!(world.live_count(Kind::Instance), 3);
    end_installation(&world, &cluster).await;
    assert_eq!(
        (
            world.live_count(Kind::Instance),
            world.object_count(AWSMachine)
        ),
        (2, 2)
    );
}

#[tokio::test(start_paused = true)]
async fn a_standby_that_may_have_given_up_waiting_is_not_taken() {
    let (mut world, cluster) = started().await;
    world.crash().await;
    sleep(minutes(55)).await;
    let late = lead(&world, &cluster, 1, json!({}));
    world.start();
    world.ready(AWSMachine, &late).await;
    settle().await;
    let counts = (
        world.created(Kind::Instance),
        world.live_count(Kind::Instance),
    );
    assert_eq!(counts, (4, 2));
}

#[tokio::test(start_paused = true)]
async fn only_machines_whose_zone_is_certain_get_a_standby() {
    for (later, standbys) in [("1", 0), ("4", 2), ("5", 5)] {
        let world = World::calm();
        with_first_machine(&world, later).await;
        assert_eq!(world.live_count(Kind::Instance), 1 + standbys, "{later}");
    }
}

#[tokio::test(start_paused = true)]
async fn deleting_the_cluster_takes_its_standbys() {
    let (world, cluster) = started().await;
    world.delete_cluster(&cluster);
    world.gone(AWSCluster, &cluster).await;
    assert_eq!(world.live_count(Kind::Instance), 0);
}

#[tokio::test(start_paused = true)]
async fn a_crash_at_any_write_of_the_handover_leaves_the_instance_with_one_owner() {
    for (nth, verdict) in
        (0..6).flat_map(|nth| [(nth, Verdict::HangBefore), (nth, Verdict::HangAfter)])
    {
        for deletes_taker in [false, true] {
            let (mut world, cluster) = started().await;
            let writes = Arc::new(AtomicUsize::new(0));
            world.server.intercept(move |request| {
                match request.kind == AWSMachine && writes.fetch_add(1, Ordering::Relaxed) == nth {
                    true => verdict,
                    false => Verdict::Pass,
                }
            });
            let taker = lead(&world, &cluster, 1, json!({}));
            world.server.hung().await;
            world.crash().await;
            if deletes_taker {
                world.delete_machine(&taker);
            }
            // The standby is no longer wanted either, so only the handover can keep its instance.
            let patch = json!({"metadata": {"annotations": {keys::STANDBY_COUNT: null}}});
            world.patch(AWSCluster, &cluster, patch);
            world.start();
            end_installation(&world, &cluster).await;
            let (case, left) = (
                (nth, verdict, deletes_taker),
                2 - usize::from(deletes_taker),
            );
            assert_eq!(world.live_count(Kind::Instance), left, "{case:?}");
            assert_eq!(world.object_count(AWSMachine), left, "{case:?}");
            assert_eq!(world.ready_count(AWSMachine), left, "{case:?}");
        }
    }
}
