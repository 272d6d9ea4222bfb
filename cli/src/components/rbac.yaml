apiVersion: v1
kind: ServiceAccount
metadata:
  name: capa-controller-manager
  namespace: capa-system
  labels:
    cluster.x-k8s.io/provider: infrastructure-aws
  # Becomes an annotation only when the variable holds an ARN.
  annotations:
    ${AWS_CONTROLLER_IAM_ROLE/#arn/eks.amazonaws.com/role-arn: arn}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capa-manager-role
  labels:
    cluster.x-k8s.io/provider: infrastructure-aws
rules:
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [awsclusters]
    verbs: [get, list, watch, create, patch, delete]
  # Created and deleted only for standbys and for the instances of a machine pool.
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [awsmachines]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [awsmachinepools]
    verbs: [get, list, watch, patch]
  # Some API servers demand this of whoever makes a pool the owner of an AWSMachine.
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [awsmachinepools/finalizers]
    verbs: [update]
  # Patched only with the count that an outside scaler has chosen.
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinepools]
    verbs: [get, list, watch, patch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [awsclusters/status, awsmachines/status, awsmachinepools/status, awsmachinetemplates/status]
    verbs: [patch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [awsclustercontrolleridentities]
    verbs: [create]
  # Patched only to set and remove a finalizer.
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [awsclustercontrolleridentities, awsclusterroleidentities, awsclusterstaticidentities]
    verbs: [list, watch, patch]
  # Templates, for their capacity, and namespaces, for the labels that identities select.
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [awsmachinetemplates]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # EKS. Some API servers demand `finalizers` of whoever makes one of these the owner of a Secret.
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [awsmanagedcontrolplanes]
    verbs: [get, list, watch, patch]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [awsmanagedcontrolplanes/status]
    verbs: [patch]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [awsmanagedcontrolplanes/finalizers]
    verbs: [update]
  - apiGroups: [bootstrap.cluster.x-k8s.io]
    resources: [eksconfigs, nodeadmconfigs]
    verbs: [get, list, watch, patch]
  - apiGroups: [bootstrap.cluster.x-k8s.io]
    resources: [eksconfigs/status, nodeadmconfigs/status]
    verbs: [patch]
  - apiGroups: [bootstrap.cluster.x-k8s.io]
    resources: [eksconfigs/finalizers, nodeadmconfigs/finalizers]
    verbs: [update]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [awsfargateprofiles, awsmanagedclusters, awsmanagedmachinepools]
    verbs: [get, list, watch, patch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [awsfargateprofiles/status, awsmanagedclusters/status, awsmanagedmachinepools/status]
    verbs: [patch]
  # Deleted with their Cluster, since EKS deletes no cluster that has a profile.
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [awsfargateprofiles]
    verbs: [delete]
  # The kubeconfigs of EKS clusters, and the bootstrap data of their nodes.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, patch, update]
  # Listed once, to warn of objects that are not served.
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [rosaclusters, rosamachinepools]
    verbs: [list]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [rosacontrolplanes]
    verbs: [list]
  # Deleted only by the hook DestroyBootstrap, and when a pool's instance has gone.
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [get, list, watch, delete]
  # Bootstrap data and the kubeconfigs of LatticeClusters, read by name. A pool's bootstrap data is watched, also by name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # A LatticeCluster, and the objects that it is made of.
  - apiGroups: [lattice.dev]
    resources: [latticeclusters]
    verbs: [get, list, watch, patch]
  - apiGroups: [lattice.dev]
    resources: [latticeclusters/status]
    verbs: [patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machinedeployments]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinehealthchecks]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinesets]
    verbs: [list, watch]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kubeadmcontrolplanes, rke2controlplanes]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [bootstrap.cluster.x-k8s.io]
    resources: [kubeadmconfigtemplates, rke2configtemplates]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [addons.cluster.x-k8s.io]
    resources: [helmchartproxies]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [addons.cluster.x-k8s.io]
    resources: [helmreleaseproxies]
    verbs: [list, watch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [awsclusterroleidentities]
    verbs: [get, create, delete]
  # Those of a LatticeCluster on EKS.
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinepools]
    verbs: [create, delete]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [awsmanagedcontrolplanes]
    verbs: [create, delete]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [awsmanagedclusters, awsmanagedmachinepools]
    verbs: [create, delete]
  - apiGroups: [bootstrap.cluster.x-k8s.io]
    resources: [nodeadmconfigs]
    verbs: [create, delete]
  # Checking that the providers it needs are installed.
  - apiGroups: [clusterctl.cluster.x-k8s.io]
    resources: [providers]
    verbs: [list]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [awsmachinetemplates]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, create, patch, delete]
  # Before a LatticeCluster's namespace is deleted, to see whether it holds anyone else's objects. Only metadata is read.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list]
  # Deciding who may read /metrics.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capa-manager-rolebinding
  labels:
    cluster.x-k8s.io/provider: infrastructure-aws
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: capa-manager-role}
subjects:
  - {kind: ServiceAccount, name: capa-controller-manager, namespace: capa-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: capa-credentials-role
  namespace: capa-system
  labels:
    cluster.x-k8s.io/provider: infrastructure-aws
rules:
  # The manager's own keys, and static identities', whose Secrets get an owner and a finalizer.
  # It deletes none, but some API servers let only those who may delete an object change its owners.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: capa-credentials-rolebinding
  namespace: capa-system
  labels:
    cluster.x-k8s.io/provider: infrastructure-aws
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: capa-credentials-role}
subjects:
  - {kind: ServiceAccount, name: capa-controller-manager, namespace: capa-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: capa-leader-elect-role
  namespace: capa-system
  labels:
    cluster.x-k8s.io/provider: infrastructure-aws
rules:
  # RBAC cannot limit a create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [controller-leader-elect-capa]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: capa-leader-elect-rolebinding
  namespace: capa-system
  labels:
    cluster.x-k8s.io/provider: infrastructure-aws
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: capa-leader-elect-role}
subjects:
  - {kind: ServiceAccount, name: capa-controller-manager, namespace: capa-system}
