package faults_test

import (
	"context"
	"errors"
	"net/url"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/integration/harness/process"
)

var (
	restartAPI = fault{name: "kill -9 the API server", strike: func(ctx context.Context, r *rig, _ blow) error {
		if err := outage(ctx, 0, r.APIServer.Kill, r.APIServer.Start); err != nil {
			return err
		}
		// Not /readyz: on a busy machine that follows minutes after the server has begun to answer.
		return r.APIServer.Until(ctx, "the API server to list Nodes", func() error {
			_, err := r.Plane.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 1})
			return err
		})
	}}
	hangAPI = fault{name: "hang the API server", strike: func(ctx context.Context, r *rig, b blow) error {
		defer r.load.Workloads[0].Checker.Hanging()()
		return outage(ctx, 3*b.length, r.APIServer.Freeze, r.APIServer.Thaw)
	}}
	// The first cluster must go on meanwhile.
	hangSecondAPI = fault{name: "hang the second cluster", strike: func(ctx context.Context, r *rig, b blow) error {
		defer r.load.Workloads[1].Checker.Hanging()()
		return outage(ctx, b.length, r.second.APIServer.Freeze, func(ctx context.Context) error {
			return errors.Join(r.load.Workloads[0].Probe(ctx), r.second.APIServer.Thaw(ctx))
		})
	}}
	throttleAPI   = throughProxy("answer 429 to everything", "429", "")
	failAPI       = throughProxy("answer 500 to everything", "500", "")
	failSources   = throughProxy("answer 500 for Machines and rules", "500", "/(machines|noderules|nodegates)")
	expireWatches = throughProxy("expire every watch", "expire", "")
	slowWrites    = throughProxy("delay writes to Nodes", "slow", "^PATCH /api/v1/nodes/")
)

func throughProxy(name, mode, match string) fault {
	return fault{name: name, strike: func(ctx context.Context, r *rig, b blow) error {
		set := func(mode string) func(context.Context) error {
			return func(ctx context.Context) error {
				_, err := process.Get(ctx, r.proxy.Address(proxyControlPort), "/?"+url.Values{"mode": {mode}, "match": {match}}.Encode())
				return err
			}
		}
		return outage(ctx, b.length, set(mode), set(""))
	}}
}
