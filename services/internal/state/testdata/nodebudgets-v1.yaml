nodebudgets.json: '{"v":1,"data":[{"name":"patching","spec":{"nodeSelector":{"matchLabels":{"pool":"batch"}},"sources":["rule/kernel-patch"],"maxNodes":2,"rate":{"nodes":"10%","period":"10m0s"},"topologyKey":"zone"}}]}'
places.json: '{"v":1,"data":{"patching":{"scope":"pool=batch;zone","domains":{"a":{"active":["1x2y3z"],"admitted":["4u5v6w"],"began":{"1x2y3z":1767225600,"4u5v6w":0}}}}}}'
team_prod.eu.places.json: '{"v":1,"data":{"patching":{"scope":"pool=batch;zone","domains":{"":{"active":["7r8s9t"]}}}}}'
controls.json: '{"v":1,"data":{"revision":3,"approvals":[{"id":"A","source":{"kind":"rule","name":"kernel-patch"},"class":"paced","nodes":["worker-2"],"at":"2026-01-01T00:00:00Z","changes":["Cordon"],"taken":true}]}}'
