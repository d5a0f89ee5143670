# Tuned for two shared cores: nothing may give up, restart or throttle because the machine is busy.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
  - role: control-plane
  - role: worker
networking: {}
kubeadmConfigPatches:
  - |
    kind: ClusterConfiguration
    featureGates:
      PublicKeysECDSA: true
    etcd:
      local:
        extraArgs:
          unsafe-no-fsync: "true"
    apiServer:
      timeoutForControlPlane: 10m
      extraArgs:
        enable-priority-and-fairness: "false"
        profiling: "false"
    controllerManager:
      extraArgs:
        leader-elect: "false"
        node-monitor-grace-period: 3m
        pvclaimbinder-sync-period: 3s
        controllers: "*,bootstrapsigner,-resourcequota,-ttl,-validatingadmissionpolicy-status-controller"
        kube-api-qps: "200"
        kube-api-burst: "400"
    scheduler:
      extraArgs:
        leader-elect: "false"
  - |
    kind: InitConfiguration
    nodeRegistration:
      taints: []
      kubeletExtraArgs:
        housekeeping-interval: 5m
  - |
    kind: JoinConfiguration
    nodeRegistration:
      kubeletExtraArgs:
        housekeeping-interval: 5m
  - |
    kind: KubeletConfiguration
    maxPods: 200
    kubeAPIQPS: 200
    kubeAPIBurst: 400
    localStorageCapacityIsolation: false
    volumeStatsAggPeriod: 1h
    nodeStatusUpdateFrequency: 20s
