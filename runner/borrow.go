package runner

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/smelt/smelt/targets"
)

// borrowed is the flags with which a compiler finds the headers and the libraries of another.
type borrowed struct{ headers, libraries []string }

var (
	// lenders holds a once-only function for each library compiler.
	lenders sync.Map
	// folderOption matches a folder in the commands that GCC prints. It quotes a word that has unusual characters.
	folderOption = regexp.MustCompile(` (?:(-isystem) (?:"([^"]*)"|(\S+))|"(-L)([^"]*)"|(-L)(\S+))`)
)

// borrow asks a platform's library compiler, if it has one, where it looks for headers and libraries.
func borrow(platform *targets.Platform) (borrowed, error) {
	tools := platform.Toolchain
	if len(tools.LibraryCompiler) == 0 {
		return borrowed{}, nil
	}
	command := slices.Concat(tools.LibraryCompiler, []string{"-###", "-x", "c", "-"})
	missing := missingTool(platform, "the C library of "+command[0], tools.LibraryPackage)
	if command[0] = locate(command[0]); command[0] == "" {
		return borrowed{}, missing
	}
	ask, _ := lenders.LoadOrStore(strings.Join(command, "\x00"), sync.OnceValues(func() (string, error) {
		return execute(context.Background(), "", nil, command)
	}))
	output, err := ask.(func() (string, error))()
	if err != nil && missingLibrary.MatchString(output) {
		return borrowed{}, missing
	} else if err != nil {
		return borrowed{}, fmt.Errorf("target %s: %s does not work (%w)%s", platform.Name, strings.Join(command, " "), err,
			quote(output))
	}
	var b borrowed
	for _, match := range folderOption.FindAllStringSubmatch(output, -1) {
		if flag := strings.Join(match[1:], ""); strings.HasPrefix(flag, "-L") {
			b.libraries = append(b.libraries, flag)
		} else {
			b.headers = append(b.headers, flag)
		}
	}
	return b, nil
}
