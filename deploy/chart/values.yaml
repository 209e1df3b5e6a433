# Names the field manager, the streams and this release's objects. Two
# installations in one cluster need different ones.
instance: labelsync

# standard: a Deployment for each service, and a NATS.
# single: one Pod with an embedded NATS, for small clusters.
mode: standard

image:
  # Build the image and push it to a registry of yours.
  repository: labelsync
  # Empty: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

crds:
  # Set to false if another release, or `labelsync install`, has applied them.
  # They stay after an uninstall.
  install: true

# Plan and report, and write nothing to Nodes.
dryRun: false
logLevel: info
# Further variables, volumes and mounts for every labelsync container.
env: []
volumes: []
volumeMounts: []

machines:
  # sync, observe or ignore.
  mode: sync
  # NAMESPACE/NAME of the Cluster whose Machines count, if there are several.
  cluster: ""
  # Regular expressions for further keys to copy.
  labels: []
  annotations: []
  # A Secret whose key `value` is a kubeconfig for the cluster that holds the Machines.
  kubeconfigSecret: ""
  # The API groups of your infrastructure machines. vSphere's supervisor mode has them in
  # vmware.infrastructure.cluster.x-k8s.io, and Rancher in rke-machine.cattle.io.
  infrastructureGroups: [infrastructure.cluster.x-k8s.io]
  # What the watcher may read in those groups, such as [awsmachines].
  infrastructureResources: ["*"]

drain:
  # Lets the workers evict and delete any Pod, which rules and claims with a drain need.
  enabled: false

fleet:
  # Serve the workload clusters of this management cluster, and not its own Nodes.
  enabled: false
  # The namespaces of the Clusters to serve. The right to get Secrets is limited to them.
  namespaces: []
  # Limits that right further, to NAME-kubeconfig for these Clusters.
  clusterNames: []
  # Needed if both lists are empty, as labelsync can then get any Secret.
  allowAllSecrets: false

watcher:
  replicas: 2
  # Gives the watcher the rights of each ClusterRole with the label
  # labelsync.io/aggregate-to-watcher: "true", for rules that read other kinds.
  # Whoever installs the chart must then be allowed to escalate ClusterRoles.
  aggregateRoles: true

worker:
  # Ignored when an autoscaler is on.
  replicas: 2
  concurrency: 16
  autoscaling:
    # none, keda or hpa.
    kind: none
    maxReplicas: 8
    # One worker for every so many waiting Nodes.
    backlogPerWorker: 25
    keda:
      # With KEDA 2.17 or 2.18 set this to 1: they stay at zero while the backlog cannot be read.
      minReplicas: 0
      pollingSeconds: 5
      cooldownSeconds: 300
      # Where KEDA runs, for the NetworkPolicy.
      namespace: keda
      # If set, KEDA reads labelsync_backlog there, and not the queue. A fleet needs this.
      prometheusURL: ""
      # For a NATS of your own: its monitoring HOST:PORT, and labelsync's account.
      natsMonitor: ""
      natsAccount: $G
    hpa:
      minReplicas: 1
      # cpu needs metrics-server; backlog needs labelsync_backlog as an external metric.
      metric: cpu
      cpuPercent: 80

gateway:
  enabled: true
  replicas: 2
  # The entries of the senders file. With none, every request gets 401. A change replaces the Pods.
  senders: []
  # Or a ConfigMap of yours with the key senders.yaml, which running Pods read again.
  sendersConfigMap: ""
  # How long a gateway that is told to stop goes on serving. Raise it for a load balancer that is slow to notice.
  shutdownDelaySeconds: 5
  # A Secret with tls.crt and tls.key, to serve HTTPS.
  tlsSecret: ""
  service:
    type: ClusterIP
    port: 8080
    annotations: {}

openstack:
  enabled: false
  interval: 1m
  # A Secret with the key clouds.yaml, and the cloud in it. Or give OS_* variables in envSecret.
  cloudsSecret: ""
  cloud: openstack
  envSecret: ""
  # In a fleet: NAMESPACE/NAME of the Cluster whose Nodes are these servers.
  cluster: ""

single:
  storage: {size: 2Gi, className: ""}

nats:
  # Comma-separated addresses of a NATS of your own. Empty: the chart brings one.
  url: ""
  # The chart's servers, and the replicas of each stream. Choose this at install:
  # a change from or to 1 loses what NATS has stored.
  replicas: 3
  # How services sign in to a NATS of your own: password, creds, nkey or none.
  auth: password
  # A Secret with a key for each user. Empty: the chart generates passwords.
  existingSecret: ""
  # For a NATS of your own: a Secret with ca.crt, and one with tls.crt and tls.key.
  caSecret: ""
  clientCertSecret: ""
  # Senders that publish over NATS. Each gets the user sender-NAME.
  senders: []
  image: nats:2.15.3
  # 2Gi holds ten senders at their quota of claims.
  storage: {size: 2Gi, className: ""}
  # The room for the work queue with one replica. With more, the queue is on disk.
  maxMemoryStore: 256MB

# All resource requests and limits are here. The gateway stays within 512Mi, so that is a safe limit for it.
resources:
  watcher: {requests: {cpu: 100m, memory: 192Mi}}
  worker: {requests: {cpu: 100m, memory: 64Mi}}
  gateway: {requests: {cpu: 50m, memory: 64Mi}}
  openstack: {requests: {cpu: 10m, memory: 64Mi}}
  all: {requests: {cpu: 100m, memory: 256Mi}}
  nats: {requests: {cpu: 100m, memory: 128Mi}}

# The key of each startup taint that labelsync lifts. Its Pods tolerate them, or
# they could not start in a cluster where every Node waits at a gate.
gateTaints:
  - node.cluster.x-k8s.io/uninitialized
tolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  - {key: CriticalAddonsOnly, operator: Exists}
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
priorityClassName: system-cluster-critical
podLabels: {}
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

networkPolicy:
  enabled: true
  # NetworkPolicy peers. Empty means anyone for the gateway and for metrics.
  gatewayFrom: []
  metricsFrom: []
  # Who may connect to the chart's NATS besides labelsync. Empty means nobody.
  natsFrom: []

monitoring:
  # These two need the Prometheus Operator.
  podMonitor: false
  alerts: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # Labels by which your Prometheus selects the first two.
  labels: {}

tracing:
  # An OTLP/HTTP collector, such as http://collector:4318. Empty: no traces.
  endpoint: ""
