// Package images builds the images of deploy/images/Dockerfile with no registry:
// the programs are compiled on the host, and only the stages that begin
// FROM scratch are run.
package images

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gofrs/flock"

	"github.com/labelsync/labelsync/integration/harness/binaries"
)

// Target is a final stage of the Dockerfile.
type Target string

// The targets.
const (
	Labelsync Target = "labelsync"
	NATS      Target = "nats"
	Seed      Target = "seed"
	Etcd      Target = "etcd"
	APIServer Target = "kube-apiserver"
)

type program interface {
	ForImage(context.Context) (string, error)
}

var programs = map[Target]program{
	Labelsync: binaries.Own("services/labelsync"),
	Seed:      binaries.Own("integration/seed"),
	NATS:      binaries.NATS,
	Etcd:      binaries.Etcd,
	APIServer: binaries.APIServer,
}

// digestLabel holds the digest of all that an image was built from.
const digestLabel = "io.labelsync.inputs"

// Build returns the ID of the target's image. It is built only if the engine
// has none that was made from the same files.
func Build(ctx context.Context, target Target) (id string, err error) {
	source, known := programs[target]
	if !known {
		return "", fmt.Errorf("no program is known for the image %q", target)
	}
	binary, err := source.ForImage(ctx)
	if err != nil {
		return "", err
	}
	root, err := binaries.Root()
	if err != nil {
		return "", err
	}
	recipe, err := stage(root, target)
	if err != nil {
		return "", err
	}
	// Two tests, also of two packages, should not both build one image.
	lock := flock.New(binary + ".image.lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	return build(ctx, buildContext{recipe: recipe, binary: binary})
}

func build(ctx context.Context, files buildContext) (id string, err error) {
	digest, err := files.digest()
	if err != nil {
		return "", err
	}
	label := digestLabel + "=" + digest
	found, err := Docker(ctx, nil, "images", "--quiet", "--no-trunc", "--filter", "label="+label)
	if err != nil || found != "" {
		id, _, _ = strings.Cut(found, "\n")
		return id, err
	}
	archive := Stream(files.write)
	defer archive.Close()
	return Docker(ctx, archive, "build", "--quiet", "--label", label, "-")
}

// Tag builds the target and names it. An image that had one of the names is deleted
// unless something still uses it, so that old builds do not fill the disk.
func Tag(ctx context.Context, target Target, names ...string) error {
	id, err := Build(ctx, target)
	if err != nil {
		return err
	}
	return tag(ctx, id, names...)
}

// TagProgram is Tag for an image of one program, which the recipe finds in /out.
func TagProgram(ctx context.Context, binary, recipe, name string) error {
	id, err := build(ctx, buildContext{recipe: recipe, binary: binary})
	if err != nil {
		return err
	}
	return tag(ctx, id, name)
}

// TagRelease is Tag for a release's image of labelsync, by that release's Dockerfile.
func TagRelease(ctx context.Context, release binaries.Release, name string) error {
	tree, err := release.Tree(ctx)
	if err != nil {
		return err
	}
	recipe, err := stage(tree, Labelsync)
	if err != nil {
		return err
	}
	binary, err := release.ForImage(ctx)
	if err != nil {
		return err
	}
	return TagProgram(ctx, binary, recipe, name)
}

func tag(ctx context.Context, id string, names ...string) error {
	for _, name := range names {
		old, err := Docker(ctx, nil, "images", "--quiet", "--no-trunc", name)
		if err != nil {
			return err
		}
		if old != "" && old != id {
			_, _ = Docker(ctx, nil, "rmi", name)
		}
		if _, err := Docker(ctx, nil, "tag", id, name); err != nil {
			return err
		}
	}
	return nil
}

var copyFromStage = regexp.MustCompile(`(?m)^COPY --from=\S+`)

// stage returns the target's part of the Dockerfile, copying from the context
// what it would copy from a build stage.
func stage(root string, target Target) (string, error) {
	dockerfile, err := os.ReadFile(filepath.Join(root, "deploy", "images", "Dockerfile"))
	if err != nil {
		return "", err
	}
	_, rest, found := strings.Cut(string(dockerfile), "FROM scratch AS "+string(target)+"\n")
	if !found {
		return "", fmt.Errorf("the Dockerfile has no stage %q", target)
	}
	body, _, _ := strings.Cut(rest, "\nFROM ")
	return "FROM scratch\n" + copyFromStage.ReplaceAllString(body, "COPY"), nil
}

// Docker runs the docker command, and returns what it printed.
func Docker(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "docker", args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("docker %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(stdout.String()), nil
}
