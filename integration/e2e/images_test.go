package e2e_test

import (
	"context"
	"errors"
	"os"

	"github.com/labelsync/labelsync/integration/harness/binaries"
	"github.com/labelsync/labelsync/integration/harness/containers/images"
)

// Each image is REPOSITORY:imageTag.
const (
	imageTag           = "e2e"
	todaysRepository   = "labelsync-test-labelsync"
	releasedRepository = "labelsync-test-released"
	natsImage          = "labelsync-test-nats:" + imageTag
	senderImage        = "labelsync-test-sender:" + imageTag
)

var latestRelease = binaries.Releases[len(binaries.Releases)-1]

func buildImages(ctx context.Context) error {
	sender, err := binaries.Own("integration/e2e/sender").ForImage(ctx)
	if err != nil {
		return err
	}
	releaseErr := images.TagRelease(ctx, latestRelease, releasedRepository+":"+imageTag)
	if errors.Is(releaseErr, binaries.ErrNoHistory) && os.Getenv("CI") != "true" {
		releaseErr = nil // Its scenario skips.
	}
	return errors.Join(releaseErr,
		images.Tag(ctx, images.Labelsync, todaysRepository+":"+imageTag),
		images.Tag(ctx, images.NATS, natsImage),
		images.TagProgram(ctx, sender, "FROM scratch\nCOPY /out/sender /\nENTRYPOINT [\"/sender\"]", senderImage),
	)
}

func (c *cluster) loadImages(names ...string) {
	c.t.Helper()
	for _, name := range names {
		c.hook(loadImageVariable, name)
	}
}
