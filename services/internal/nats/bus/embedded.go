package bus

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
)

// addressFile, in the data folder, holds the URL of the running embedded server.
const addressFile = "nats-url"

// maxStore leaves the disk as the only limit. NATS would set one from the space that is
// free at its start, and hold to it after more was freed.
const maxStore = 1 << 50

// DefaultDataDir is under the user's state folder. Each API server gets its own,
// so that switching contexts cannot apply one cluster's claims to another.
func DefaultDataDir(instance, apiServer string) (string, error) {
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("LABELSYNC_DATA_DIR is not set, and there is no state folder to use instead: %w", err)
		}
		state = filepath.Join(home, ".local", "state")
	}
	digest := sha256.Sum256([]byte(apiServer))
	return filepath.Join(state, "labelsync", fmt.Sprintf("%s-%x", instance, digest[:4])), nil
}

// EmbeddedURL returns the address, with its token, of the server that runs on dir.
func EmbeddedURL(dir string) (string, error) {
	address, err := os.ReadFile(filepath.Join(dir, addressFile))
	return strings.TrimSpace(string(address)), err
}

// Embedded is a NATS server inside this process, on loopback.
type Embedded struct {
	// URL holds a token, since whoever can publish work can change Nodes.
	URL string
	// Dir is the absolute path of the data folder.
	Dir    string
	server *server.Server
	lock   *flock.Flock
	log    *slog.Logger
	// A server that is started again keeps its port and token, so that clients reconnect by themselves.
	port  int
	token string
}

// Embed starts a server that stores its data in dir.
func Embed(dir string, log *slog.Logger) (*Embedded, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	e := &Embedded{Dir: dir, lock: flock.New(filepath.Join(dir, "lock")), log: log, port: server.RANDOM_PORT, token: rand.Text()}
	if locked, err := e.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, errors.New("another labelsync is using it")
	}
	if err := e.open(); err != nil {
		e.Close()
		return nil, err
	}
	log.Info("listening", "server", "nats", "addr", e.server.Addr().String(), "dataDir", dir)
	return e, nil
}

func (e *Embedded) open() error {
	if err := markIfNew(e.Dir); err != nil {
		return err
	}
	if err := e.start(); err != nil {
		return err
	}
	e.URL = fmt.Sprintf("nats://%s@%s", e.token, e.server.Addr())
	return os.WriteFile(filepath.Join(e.Dir, addressFile), []byte(e.URL+"\n"), 0o600)
}

func (e *Embedded) start() (err error) {
	e.server, err = server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: e.port, Authorization: e.token, NoSigs: true,
		JetStream: true, StoreDir: e.Dir, JetStreamMaxStore: maxStore,
		// With no second replica, an acknowledged event must already be on disk.
		SyncAlways: true,
	})
	if err != nil {
		return err
	}
	e.server.SetLogger(serverLog{e.log.With("component", "nats")}, false, false)
	e.server.Start()
	address, listening := e.server.Addr().(*net.TCPAddr)
	if !listening || !e.server.ReadyForConnections(time.Minute) || !e.server.JetStreamEnabled() {
		e.stop()
		return errors.New("the embedded NATS did not start; the log says why")
	}
	e.port = address.Port
	return nil
}

func (e *Embedded) stop() {
	if e.server != nil {
		e.server.Shutdown()
		e.server.WaitForShutdown()
		e.server = nil
	}
}

// Close stops the server and frees its folder.
func (e *Embedded) Close() {
	_ = os.Remove(filepath.Join(e.Dir, addressFile))
	e.stop()
	_ = e.lock.Unlock()
}

// serverLog passes the server's troubles on, and keeps its chatter at debug level.
type serverLog struct{ log *slog.Logger }

func (l serverLog) Noticef(format string, v ...any) { l.log.Debug(fmt.Sprintf(format, v...)) }
func (l serverLog) Debugf(format string, v ...any)  { l.log.Debug(fmt.Sprintf(format, v...)) }
func (l serverLog) Tracef(format string, v ...any)  { l.log.Debug(fmt.Sprintf(format, v...)) }
func (l serverLog) Warnf(format string, v ...any)   { l.log.Warn(fmt.Sprintf(format, v...)) }
func (l serverLog) Errorf(format string, v ...any)  { l.log.Error(fmt.Sprintf(format, v...)) }
func (l serverLog) Fatalf(format string, v ...any)  { l.log.Error(fmt.Sprintf(format, v...)) }

// holderFile, in the data folder, has the identity under which the folder's process holds or
// last held the Lease. It is empty while the folder is new, and once another has been seen to lead.
const holderFile = "lease-holder"

// LastHolder returns what SetLastHolder stored in dir. An error that is fs.ErrNotExist means
// that the folder is from a release that did not keep it.
func LastHolder(dir string) (string, error) {
	identity, err := os.ReadFile(filepath.Join(dir, holderFile))
	return strings.TrimSpace(string(identity)), err
}

// SetLastHolder stores the identity under which dir's process holds the Lease, or "" if it does not.
func SetLastHolder(dir, identity string) error {
	return os.WriteFile(filepath.Join(dir, holderFile), []byte(identity), 0o600)
}

// markIfNew tells a folder without a store from that of an earlier release.
func markIfNew(dir string) error {
	if _, err := os.Stat(filepath.Join(dir, server.JetStreamStoreDir)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return SetLastHolder(dir, "")
}
