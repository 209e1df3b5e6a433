package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/broker"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/pki"
)

// natsAccess is a way to secure NATS: the server's configuration and the client's settings.
type natsAccess struct {
	server   string
	settings []string
}

func TestSecuredNATS(t *testing.T) {
	t.Parallel()
	for name, secured := range map[string]struct {
		setUp   func(*testing.T) natsAccess
		refusal string
	}{
		"credentials file": {credentialsAccess, "uthorization"},
		"NKey":             {nkeyAccess, "uthorization"},
		"mutual TLS":       {tlsAccess, "certificate"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			access := secured.setUp(t)
			env := harness.NewEnv(harness.NewCluster(t), harness.StartNATS(t, broker.Config{Extra: access.server}))
			env.Create(fixture.Cluster(fixture.ClusterName))
			joinTiered(env, "n", "1")

			stranger := env.Launch(install.Worker)
			stranger.WaitLog("NATS", secured.refusal)
			env.StartSync(access.settings...)
			env.WaitNode("n", inTier("1"))
			stranger.Stop()
		})
	}
}

func newNKey(t *testing.T, create func() (nkeys.KeyPair, error)) (pair nkeys.KeyPair, public string, seed []byte) {
	t.Helper()
	pair, err := create()
	harness.Must(t, err)
	public, publicErr := pair.PublicKey()
	seed, seedErr := pair.Seed()
	harness.Must(t, errors.Join(publicErr, seedErr))
	return pair, public, seed
}

func saveSecret(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	harness.Must(t, os.WriteFile(path, content, 0o600))
	return path
}

func nkeyAccess(t *testing.T) natsAccess {
	t.Helper()
	_, public, seed := newNKey(t, nkeys.CreateUser)
	return natsAccess{
		server:   fmt.Sprintf("authorization { users: [{nkey: %s}] }", public),
		settings: []string{"LABELSYNC_NATS_NKEY_FILE=" + saveSecret(t, append(seed, '\n'))},
	}
}

func credentialsAccess(t *testing.T) natsAccess {
	t.Helper()
	return accountAccess(t, func(limits *jwt.OperatorLimits) {
		limits.JetStreamLimits = jwt.JetStreamLimits{MemoryStorage: -1, DiskStorage: -1, Streams: -1, Consumer: -1}
	})
}

func accountAccess(t *testing.T, setLimits func(*jwt.OperatorLimits)) natsAccess {
	t.Helper()
	operator, operatorID, _ := newNKey(t, nkeys.CreateOperator)
	account, accountID, _ := newNKey(t, nkeys.CreateAccount)
	_, systemID, _ := newNKey(t, nkeys.CreateAccount)
	_, userID, userSeed := newNKey(t, nkeys.CreateUser)
	sign := func(claims jwt.Claims, signer nkeys.KeyPair) string {
		token, err := claims.Encode(signer)
		harness.Must(t, err)
		return token
	}
	accountClaims := jwt.NewAccountClaims(accountID)
	setLimits(&accountClaims.Limits)
	credentials, err := jwt.FormatUserConfig(sign(jwt.NewUserClaims(userID), account), userSeed)
	harness.Must(t, err)
	return natsAccess{
		server: fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload { %s: %q, %s: %q }",
			sign(jwt.NewOperatorClaims(operatorID), operator), systemID,
			accountID, sign(accountClaims, operator), systemID, sign(jwt.NewAccountClaims(systemID), operator)),
		settings: []string{"LABELSYNC_NATS_CREDS_FILE=" + saveSecret(t, credentials)},
	}
}

func tlsAccess(t *testing.T) natsAccess {
	t.Helper()
	authority, err := pki.NewAuthority()
	harness.Must(t, err)
	pair, err := authority.Issue("both ends")
	harness.Must(t, err)
	ca, cert, key := saveSecret(t, authority.Cert), saveSecret(t, pair.Cert), saveSecret(t, pair.Key)
	return natsAccess{
		server:   fmt.Sprintf("tls { cert_file: %q, key_file: %q, ca_file: %q, verify: true }", cert, key, ca),
		settings: []string{"LABELSYNC_NATS_CA_FILE=" + ca, "LABELSYNC_NATS_CERT_FILE=" + cert, "LABELSYNC_NATS_KEY_FILE=" + key},
	}
}

func TestThreeReplicasSurviveTheLossOfTheirLeader(t *testing.T) {
	t.Parallel()
	env := harness.NewEnv(harness.NewCluster(t), harness.StartNATS(t, broker.Config{Servers: 3}))
	env.Create(fixture.Cluster(fixture.ClusterName))
	env.Set("LABELSYNC_NATS_REPLICAS=3")
	machine := joinTiered(env, "n", "0")
	env.Start(install.Watcher)

	// A newer event must replace a waiting one on replicas too.
	js := env.JetStream()
	waitingWork(t, js, "n")
	retier(env, machine, "the-newer-edit")
	waitWorkMentions(t, js, "n", "the-newer-edit")
	waitQueueLength(t, js, 1)
	env.Start(install.Worker)
	env.WaitNode("n", inTier("the-newer-edit"))

	var stream jetstream.Stream
	harness.Eventually(t, "the work stream to have a leader", func() (err error) {
		if stream, err = js.Stream(t.Context(), workStream); err == nil && stream.CachedInfo().Cluster.Leader == "" {
			return errors.New("it has none")
		}
		return err
	})
	if replicas := stream.CachedInfo().Config.Replicas; replicas != 3 {
		t.Fatalf("the work stream has %d replicas, want 3", replicas)
	}
	for _, server := range env.NATS.Servers {
		if server.Name == stream.CachedInfo().Cluster.Leader {
			server.Stop()
			retier(env, machine, "after-the-loss")
		}
	}
	env.WaitNode("n", inTier("after-the-loss"))
}
