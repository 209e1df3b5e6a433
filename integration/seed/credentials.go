package main

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nats-io/nkeys"

	"github.com/labelsync/labelsync/integration/harness/chart"
)

const operator = "cli"

// Each of these has a volume, a kubeconfig and a NATS user.
var clients = []string{"watcher", "worker", "gateway", operator}

// cluster is where the stack manages Nodes.
type cluster interface {
	server() string
	// provide gives each client a kubeconfig.
	provide(access folder) error
}

// provide makes what is missing, and keeps what an earlier start made.
func provide(target cluster) error {
	first, err := volume("nats").once("cluster", func() ([]byte, error) { return []byte(target.server()), nil })
	if err != nil {
		return err
	}
	if string(first) != target.server() {
		return fmt.Errorf("this stack holds the claims of %s, which must not reach %s: run 'docker compose down --volumes' first, or choose another project with -p", first, target.server())
	}
	access, err := accessFolder()
	if err != nil {
		return err
	}
	for _, step := range []func(folder) error{target.provide, provideNATS, provideSender} {
		if err := step(access); err != nil {
			return err
		}
	}
	fmt.Println("the credentials are in deploy/compose/access, or in LABELSYNC_ACCESS_DIR")
	return nil
}

func provideNATS(access folder) error {
	permissions, err := chart.Current.NATSUsers(chart.Instance)
	if err != nil {
		return err
	}
	var authorization chart.Authorization
	for _, client := range clients {
		seed, err := volume(client).once("nats.nk", newNKey)
		if err != nil {
			return err
		}
		public, err := publicNKey(seed)
		if err != nil {
			return fmt.Errorf("reading the NKey of the %s: %w", client, err)
		}
		authorization.Users = append(authorization.Users, chart.NATSUser{NKey: public, Permissions: new(permissions[client])})
		if client == operator {
			if err := access.write("nats.nk", seed); err != nil {
				return err
			}
		}
	}
	users, err := authorization.Config()
	if err != nil {
		return err
	}
	// With no second server, an acknowledged event must already be on disk.
	return volume("nats").write("nats.conf", []byte("jetstream { store_dir: /data, sync_interval: always }\n"+users))
}

func newNKey() ([]byte, error) {
	key, err := nkeys.CreateUser()
	if err != nil {
		return nil, err
	}
	return key.Seed()
}

func publicNKey(seed []byte) (string, error) {
	key, err := nkeys.FromSeed(seed)
	if err != nil {
		return "", err
	}
	return key.PublicKey()
}

const sendersFile = `# The gateway reads this file again when it changes.
senders:
  - name: local
    tokenSHA256: "%x"
    labels: ["example.com/*"]
    annotations: ["example.com/*"]
    taints: ["example.com/*"]
`

// provideSender leaves an existing senders file alone, as the user may have edited it.
func provideSender(access folder) error {
	// The gateway's user reads it, and it holds no secret.
	senders := folder{path: filepath.Join(access.path, "senders"), uid: access.uid, gid: access.gid, mode: 0o644}
	if err := os.MkdirAll(senders.path, 0o755); err != nil {
		return err
	}
	if err := os.Chown(senders.path, senders.uid, senders.gid); err != nil {
		return err
	}
	_, err := senders.once("senders.yaml", func() ([]byte, error) {
		token := "lsync_" + rand.Text()
		return fmt.Appendf(nil, sendersFile, sha256.Sum256([]byte(token))), access.write("token", []byte(token+"\n"))
	})
	return err
}
