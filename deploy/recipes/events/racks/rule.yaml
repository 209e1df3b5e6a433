# Labels each Node with its rack, from an export that a nightly job posts to
# /v1/webhooks/racks.
#
# A host that leaves the export keeps its labels until the ttl ends. To drop them
# at once, have the job send an io.labelsync.claims.replace.v1 event like
# replace.json to /v1/events instead, which needs no rule.
apiVersion: labelsync.io/v1alpha1
kind: EventRule
metadata:
  name: racks
spec:
  senders: [racks]
  type: racks
  forEach: data.hosts
  node:
    name: item.host
  labelsFrom:
    topology.example.com/room: labelSlug(item.room)
    topology.example.com/rack: labelSlug(item.rack)
  adopt: true
  # The job may fail for a week before any label goes.
  ttl: 192h
