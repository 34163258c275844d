package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Browse returns a page as Chromium has it once its scripts have run. Only the long run starts a browser.
func Browse(t *testing.T, address string) string {
	t.Helper()
	if !Full() {
		t.Skip("a browser is only for the long run")
	}
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		Missing(t, err)
	}
	// The browser's helpers may outlive it for a moment, and t.TempDir would fail on their files.
	profile, err := os.MkdirTemp("", "chromium")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(profile) }()
	arguments := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + profile, "--dump-dom",
	}
	if os.Geteuid() == 0 {
		arguments = append(arguments, "--no-sandbox")
	}
	page, err := exec.CommandContext(t.Context(), chromium, append(arguments, address)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}
