//! New versions of a template, and the refreshes that follow them.

use capra_plan::aws::*;

use super::*;

#[test]
fn a_change_of_shape_replaces_the_instances_once_whatever_is_lost() {
    for action in ["CreateLaunchTemplateVersion", "StartInstanceRefresh"] {
        for verdict in [Verdict::LoseReply, Verdict::HangBefore, Verdict::HangAfter] {
            block_on(async {
                let (mut world, _, pool) = World::with_pool(json!({})).await;
                let (old, hangs) = (world.pool_instances(&pool), verdict != Verdict::LoseReply);
                world.spoil(action, 1, move |_| verdict.clone());
                world.edit(AWSMachinePool, &pool, of_type("t3.large"));
                if hangs {
                    world.account.hung().await;
                    world.restart().await;
                }
                world.replaced(&pool, &old, 2).await;
                sleep(minutes(20)).await;
                world.assert_at_rest().await;
                assert_eq!(world.all::<InstanceRefresh>().len(), 1, "{action}");
                assert_eq!(world.template_versions(&pool).len(), 2, "{action}");
            });
        }
    }
}

#[test]
fn a_second_change_cancels_the_refresh_under_way() {
    block_on(async {
        let (world, _, pool) = World::with_pool(json!({})).await;
        world.edit(AWSMachinePool, &pool, of_type("t3.large"));
        world
            .says(AWSMachinePool, &pool, &["InstanceRefreshInProgress"])
            .await;
        let first = world.only::<InstanceRefresh>().id;
        world.edit(AWSMachinePool, &pool, of_type("t3.medium"));
        let is_done = || {
            (world.all::<InstanceRefresh>().iter())
                .any(|it| it.id != first && it.state == RefreshState::Successful)
        };
        world
            .eventually("the second refresh succeeds", is_done)
            .await;
        world.steady(&pool, 2).await;
        assert_eq!(world.calls("CancelInstanceRefresh"), 1);
        let members = world.group_of(&pool).members;
        assert!(members.iter().all(|it| it.instance_type == "t3.medium"));
    });
}

#[test]
fn a_change_that_aws_refuses_is_named_and_taking_it_back_replaces_nothing() {
    block_on(async {
        let (world, _, pool) = World::with_pool(json!({})).await;
        world.spoil("CreateLaunchTemplateVersion", usize::MAX, |it| {
            Verdict::Refuse(denied(it))
        });
        world.edit(AWSMachinePool, &pool, of_type("t3.large"));
        let phrases = [
            "LaunchTemplateReady=False",
            "ec2:CreateLaunchTemplateVersion",
        ];
        world.says(AWSMachinePool, &pool, &phrases).await;
        world.scale_pool(&pool, 3);
        world
            .eventually("it still scales", || world.pool_instances(&pool).len() == 3)
            .await;
        world.edit(AWSMachinePool, &pool, of_type("m5.large"));
        world.steady(&pool, 3).await;
        assert_eq!(world.calls("StartInstanceRefresh"), 0);
    });
}

#[test]
fn bootstrap_data_that_is_too_large_is_named_and_the_last_version_stays() {
    block_on(async {
        let (world, _, pool) = World::with_pool(json!({})).await;
        world.store_bootstrap_data(&pool.namespace, &pool.name, &[b'#'; 16385]);
        let phrases = [
            "LaunchTemplateReady=False",
            "16385 bytes",
            "16384",
            "Shorten",
        ];
        world.says(AWSMachinePool, &pool, &phrases).await;
        assert_eq!(world.calls("CreateLaunchTemplateVersion"), 0);
        world.store_bootstrap_data(&pool.namespace, &pool.name, &[b'#'; 16384]);
        world.steady(&pool, 2).await;
        assert_eq!(world.latest_version(&pool).user_data.0.len(), 16384);
    });
}

#[test]
fn a_deleted_template_comes_back_and_the_group_follows_it() {
    block_on(async {
        let (world, cluster, pool) = World::with_pool(json!({})).await;
        let template = world.group_of(&pool).settings.template;
        let follows = || world.group_of(&pool).settings.template != template;
        world.meddle(DeleteLaunchTemplate {
            template: template.clone(),
        });
        world.eventually("the group has another", follows).await;
        world.scale_pool(&pool, 3);
        sleep(minutes(40)).await;
        world.steady(&pool, 3).await;
        world.assert_at_rest().await;
        world.assert_deletes_whole(&cluster).await;
    });
}

#[test]
fn a_change_while_listings_lack_the_group_still_replaces_its_instances() {
    block_on(async {
        let (mut world, _, pool) = World::with_pool(json!({})).await;
        let old = world.pool_instances(&pool);
        world.crash().await;
        world.spoil("DescribeAutoScalingGroups", 4, |_| Verdict::Blank);
        world.edit(AWSMachinePool, &pool, of_type("t3.large"));
        world.start();
        world.replaced(&pool, &old, 2).await;
        assert_eq!(world.all::<InstanceRefresh>().len(), 1);
    });
}

#[test]
fn a_group_that_is_made_again_after_a_change_needs_no_refresh() {
    block_on(async {
        let (mut world, _, pool) = World::with_pool(json!({})).await;
        let old = world.pool_instances(&pool);
        world.crash().await;
        world.meddle(DeleteScalingGroup {
            group: pool.name.clone().into(),
        });
        sleep(minutes(10)).await;
        world.edit(AWSMachinePool, &pool, of_type("t3.large"));
        world.start();
        world.replaced(&pool, &old, 2).await;
        sleep(minutes(10)).await;
        assert_eq!(world.all::<InstanceRefresh>().len(), 0);
    });
}
