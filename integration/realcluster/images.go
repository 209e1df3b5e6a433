//go:build linux

package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/labelsync/labelsync/integration/harness/await"
	"github.com/labelsync/labelsync/integration/harness/binaries"
	"github.com/labelsync/labelsync/integration/harness/containers/images"
)

const (
	// pauseImage is Debian's busybox, asleep.
	pauseImage = "labelsync-test-busybox:e2e"
	dnsImage   = "labelsync-test-coredns:e2e"
	// pulledBusybox is what a cluster with a registry would pull. Here it is a second name of pauseImage.
	pulledBusybox = "busybox:stable"
	// library is where containerd files a name that has no registry.
	library = "docker.io/library/"
)

func buildSystemImages(ctx context.Context) error {
	busybox, err := exec.LookPath("busybox")
	if err != nil {
		return err
	}
	coreDNS, err := binaries.CoreDNS.ForImage(ctx)
	if err != nil {
		return err
	}
	return errors.Join(
		images.TagProgram(ctx, busybox, `FROM scratch
COPY /out/busybox /bin/
RUN ["/bin/busybox", "sh", "-c", "/bin/busybox --install -s /bin && mkdir -m 1777 /tmp"]
CMD ["sleep", "inf"]`, pauseImage),
		images.TagProgram(ctx, coreDNS, `FROM scratch
COPY /out/coredns /
ENTRYPOINT ["/coredns"]`, dnsImage),
	)
}

func (c *cluster) loadSystemImages(ctx context.Context) error {
	// A Node starts its kubelet once containerd listens. A process that entered it
	// earlier could keep its mounts busy while it makes them read-only.
	for _, n := range nodes {
		if err := await.Until(ctx, "containerd on "+n.Name, func() error {
			_, err := os.Stat(c.path(n.Name, "log", "kubelet.log"))
			return err
		}); err != nil {
			return err
		}
	}
	return errors.Join(
		c.loadImage(ctx, pauseImage), c.ctr(ctx, "images", "tag", library+pauseImage, library+pulledBusybox), c.loadImage(ctx, dnsImage),
	)
}

// loadImage copies an image from the machine's Docker to each Node.
func (c *cluster) loadImage(ctx context.Context, name string) error {
	archive, err := os.CreateTemp(c.Dir, "image-")
	if err != nil {
		return err
	}
	defer os.Remove(archive.Name())
	defer archive.Close()
	if _, err := images.Docker(ctx, nil, "save", "--output", archive.Name(), name); err != nil {
		return err
	}
	return c.ctr(ctx, "images", "import", archive.Name())
}

// ctr runs containerd's client on each Node.
func (c *cluster) ctr(ctx context.Context, args ...string) error {
	var group errgroup.Group
	for _, n := range nodes {
		group.Go(func() error {
			pid, err := c.nodePID(n)
			if err != nil {
				return err
			}
			return run(ctx, "nsenter", append([]string{
				"--target", strconv.Itoa(pid), "--mount", "--pid", "ctr", "--address", containerdSocket, "--namespace", "k8s.io",
			}, args...)...)
		})
	}
	return group.Wait()
}
