package runner

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/smelt/smelt/targets"
)

var processorLine = regexp.MustCompile(`(?m)^(?:model name|CPU implementer|CPU part)\s*: (.+)$`)

// Identify names what runs a platform's images here: a device, an emulator, or this machine's processor.
func Identify(ctx context.Context, platform *targets.Platform) (string, error) {
	if command := platform.Run.Identify; len(command) > 0 {
		release, err := reserve(ctx, platform)
		if err != nil {
			return "", err
		}
		defer release()
		output, err := executeRunner(ctx, "", nil, command)
		if err != nil {
			return "", fmt.Errorf("target %s: %s cannot name the device (%w)%s", platform.Name, command[0], err,
				quote(output))
		}
		return strings.Join(strings.Fields(output), " "), nil
	}
	if !platform.Native() {
		return filepath.Base(platform.Run.Starter()[0]), nil
	}
	text, _ := os.ReadFile("/proc/cpuinfo") // Elsewhere the architecture must do.
	words := []string{runtime.GOARCH}
	for _, match := range processorLine.FindAllStringSubmatch(string(text), -1) {
		if !slices.Contains(words, match[1]) {
			words = append(words, match[1])
		}
	}
	return strings.Join(words, " "), nil
}
