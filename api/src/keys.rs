//! The finalizers, labels and annotations that capra reads or writes.

/// Finalizer on an AWSCluster.
pub const FINALIZER_CLUSTER: &str = "awscluster.infrastructure.cluster.x-k8s.io";
/// Finalizer on an AWSMachine.
pub const FINALIZER_MACHINE: &str = "awsmachine.infrastructure.cluster.x-k8s.io";
/// Finalizer on an AWSMachinePool.
pub const FINALIZER_MACHINE_POOL: &str = "awsmachinepool.infrastructure.cluster.x-k8s.io";
/// Finalizer on an AWSManagedControlPlane.
pub const FINALIZER_MANAGED_CONTROL_PLANE: &str =
    "awsmanagedcontrolplane.controlplane.cluster.x-k8s.io";
/// Finalizer on an AWSManagedMachinePool. CAPA's is in the plural.
pub const FINALIZER_MANAGED_MACHINE_POOL: &str =
    "awsmanagedmachinepools.infrastructure.cluster.x-k8s.io";
/// Finalizer on an AWSFargateProfile.
pub const FINALIZER_FARGATE_PROFILE: &str = "awsfargateprofile.infrastructure.cluster.x-k8s.io";
/// Finalizer on an identity that a cluster uses, and on its Secret.
pub const FINALIZER_IDENTITY: &str = "capra.lattice.dev/in-use";
/// Finalizer on a LatticeCluster.
pub const FINALIZER_LATTICE: &str = "capra.lattice.dev/children";

/// Annotation that stops all work on an object, deletion included.
pub const PAUSED: &str = "cluster.x-k8s.io/paused";
/// Annotation on an AWSCluster whose infrastructure another system manages.
pub const MANAGED_BY: &str = "cluster.x-k8s.io/managed-by";
/// Label that is matched against `--watch-filter`.
pub const WATCH_FILTER: &str = "cluster.x-k8s.io/watch-filter";
/// Label that names an object's Cluster.
pub const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";
/// Label on control-plane machines.
pub const CONTROL_PLANE: &str = "cluster.x-k8s.io/control-plane";
/// Label that names the MachineDeployment of a Machine.
pub const DEPLOYMENT_NAME: &str = "cluster.x-k8s.io/deployment-name";
/// Annotation on a Machine that is to go first when its group shrinks.
pub const DELETE_MACHINE: &str = "cluster.x-k8s.io/delete-machine";
/// Label that names the MachinePool of a Machine or an AWSMachine.
pub const POOL_NAME: &str = "cluster.x-k8s.io/pool-name";
/// Annotation on a MachinePool whose size something other than Cluster API sets.
pub const REPLICAS_MANAGED_BY: &str = "cluster.x-k8s.io/replicas-managed-by";
/// The lifecycle hook that holds a pool's instance until its Node is drained.
pub const DRAIN_HOOK: &str = "capra-drain";
/// Annotation that `clusterctl move` sets before it deletes the source object.
pub const DELETE_FOR_MOVE: &str = "clusterctl.cluster.x-k8s.io/delete-for-move";
/// Annotation on the trial writes of a ClusterClass.
pub const TOPOLOGY_DRY_RUN: &str = "topology.cluster.x-k8s.io/dry-run";

/// Annotation that switches garbage collection on or off. Absent means on.
pub const GC: &str = "aws.cluster.x-k8s.io/external-resource-gc";
/// Annotation that lists, with commas, the garbage collection tasks to run.
pub const GC_TASKS: &str = "aws.cluster.x-k8s.io/external-resource-tasks-gc";
/// Annotation that holds, as JSON, the additional tags last put on an instance.
pub const LAST_APPLIED_TAGS: &str = "sigs.k8s.io/cluster-api-provider-aws-last-applied-tags";
/// Annotation that holds, as JSON, the additional tags last put on each of its volumes.
pub const LAST_APPLIED_VOLUME_TAGS: &str =
    "sigs.k8s.io/cluster-api-provider-last-applied-tags-on-volumes";
/// Annotation that holds, as JSON, the additional security groups last attached to it.
pub const LAST_APPLIED_GROUPS: &str =
    "sigs.k8s.io/cluster-api-provider-aws-last-applied-security-groups";

/// Annotation that holds the controller's durable record, as JSON.
pub const LEDGER: &str = "capra.lattice.dev/ledger";
/// Annotation that lets an AWSCluster take over resources that match it by name alone.
pub const ADOPT: &str = "capra.lattice.dev/adopt";
/// Annotation on an AWSCluster that spreads machines without a failure domain over its zones.
pub const SPREAD_MACHINES: &str = "capra.lattice.dev/spread-machines";
/// Annotation on an AWSCluster that lets its first machines boot before they can use their bootstrap data.
pub const BOOT_EARLY: &str = "capra.lattice.dev/boot-early";
/// Annotation on such an AWSCluster with the number of instances to boot for later control-plane machines.
pub const STANDBY_COUNT: &str = "capra.lattice.dev/standby-count";
/// Annotation on the AWSMachine of such an instance, with its zone and its version as JSON.
pub const STANDBY: &str = "capra.lattice.dev/standby";
/// Annotation on that AWSMachine with the name of the one that is taking its instance over.
pub const TAKEN_BY: &str = "capra.lattice.dev/taken-by";
/// Label that names the LatticeCluster that an object was written for.
pub const LATTICE_CLUSTER: &str = "lattice.dev/cluster";
/// Label that names the worker pool of a Machine and its Node.
pub const LATTICE_POOL: &str = "lattice.dev/pool";
/// Label that names the add-on that a HelmChartProxy delivers.
pub const LATTICE_ADDON: &str = "capra.lattice.dev/addon";
/// Annotation on a LatticeCluster that holds, as JSON, the provider, nodes and patches that last passed the checks.
pub const LATTICE_ACCEPTED: &str = "capra.lattice.dev/accepted";
/// Annotation on a LatticeCluster. A new value, of any text, replaces the machines that an earlier
/// release of capra made differently.
pub const LATTICE_ROLL: &str = "capra.lattice.dev/roll";
/// Annotation on a LatticeCluster: the name of its infra-env in the REST API, or empty if it has none.
pub const INFRA_ENV: &str = "capra.lattice.dev/infra-env";
/// Annotation on a LatticeCluster on EKS that manages itself: the ARN of the IAM role that its manager runs under.
pub const MANAGER_ROLE: &str = "capra.lattice.dev/manager-role";
/// Annotation on an AWSCluster that lists the published images to keep a copy of. It holds, as JSON,
/// the instance types that run each Kubernetes version.
pub const KEEP_IMAGES: &str = "capra.lattice.dev/keep-images";
/// Annotation on an AWSCluster that asks, as JSON, for IAM roles for service accounts.
pub const SERVICE_ACCOUNT_ROLES: &str = "capra.lattice.dev/service-account-roles";
/// Annotation on a plain manifest that lists, with commas, the checks whose failure stops nothing.
pub const WAIVE: &str = "capra.lattice.dev/waive";
/// The description of a load balancer's ingress rule that admits nobody but its own sources and the cluster.
pub const API_ALLOW_LIST_RULE: &str = "Kubernetes API allow-list";
