# Keeps new Pods off a VM while Azure calls it unavailable or degraded.
#
# In Event Grid, subscribe a webhook to the Health Resources system topic, with the
# CloudEvents 1.0 schema: https://GATEWAY/v1/events?access_token=TOKEN.
apiVersion: labelsync.io/v1alpha1
kind: EventRule
metadata:
  name: azure-health
spec:
  senders: [azure-health]
  type: Microsoft.ResourceNotifications.HealthResources.AvailabilityStatusChanged
  # Whole scale sets have events too. "Unknown" is no news, and changes nothing.
  match: >-
    event.subject.lowerAscii().contains('/virtualmachines/') &&
    data.resourceInfo.properties.availabilityState in ['Available', 'Unavailable', 'Degraded']
  # Not instanceID: each scale set numbers its VMs from 0.
  node:
    providerID: "'azure://' + data.resourceInfo.properties.targetResourceId"
  releaseWhen: data.resourceInfo.properties.availabilityState == 'Available'
  noteFrom: "'Azure Resource Health: ' + data.resourceInfo.properties.availabilityState"
  labelsFrom:
    health.example.com/azure: data.resourceInfo.properties.availabilityState
  taints:
    - {key: health.example.com/azure, effect: NoSchedule}
  clearAfter: 5m
  # Azure sends an event only when the state changes, so nothing renews the claim. The ttl is
  # there to end the claims of VMs that were deleted while unwell, and must outlast any fault.
  ttl: 720h
