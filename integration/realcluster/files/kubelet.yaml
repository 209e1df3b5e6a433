apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://{{.Socket}}
authentication:
  x509: {clientCAFile: /etc/node/ca.crt}
clusterDNS: [{{.DNS}}]
clusterDomain: cluster.local
volumePluginDir: /var/lib/kubelet/flex-volumes
nodeLeaseDurationSeconds: 8

cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
# A lower score or a higher limit needs a capability that root may lack.
oomScoreAdj: 0
maxOpenFiles: {{.MaxOpenFiles}}
# The disk is the machine's memory, and an image that is removed cannot be pulled again.
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false
evictionHard: {memory.available: 100Mi}
