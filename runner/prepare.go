package runner

import (
	"context"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/targets"
)

// Prepare begins the work of a build that needs no model, so that it overlaps the model's compilation: it asks the C
// compiler what it is, and compiles the board. The result stops it. Any failure is left for Build to meet again.
func Prepare(ctx context.Context, target *targets.Platform) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done, d := make(chan struct{}), &deployer.Deployment{Name: "net", Target: new(*target)}
	go func() {
		defer close(done)
		if image, err := newImage(d, BuildOptions{}); err == nil {
			_, _ = identify(image.compiler)
			_, _ = image.boardInputs(ctx)
			_ = image.Close()
		}
	}()
	return func() {
		cancel()
		<-done
	}
}
