package bus

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
)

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
