package promises

import (
	"encoding/json"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/testing/testenv"
)

const module = "github.com/smelt/smelt/"

type listedPackage struct {
	ImportPath, Name, Dir, Export string
	GoFiles                       []string
}

// source gives the declarations of the module's packages, the unexported ones too.
type source struct {
	*testing.T
	packages map[string]listedPackage
	files    *token.FileSet
	importer types.Importer
}

func readSource(t *testing.T) source {
	s := source{T: t, packages: map[string]listedPackage{}, files: token.NewFileSet()}
	list := output(t, testenv.Root(), "go", "list", "-json=ImportPath,Name,Dir,Export,GoFiles", "-export", "-deps",
		"./command", "./targets/...")
	for decoder := json.NewDecoder(strings.NewReader(list)); decoder.More(); {
		var p listedPackage
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		s.packages[p.ImportPath] = p
	}
	s.importer = importer.ForCompiler(s.files, "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(s.packages[path].Export)
	})
	return s
}

// scope takes a package's path within the module.
func (s source) scope(path string) *types.Scope {
	var files []*ast.File
	p := s.packages[strings.TrimSuffix(module+path, "/")]
	for _, name := range p.GoFiles {
		file, err := parser.ParseFile(s.files, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			s.Fatal(err)
		}
		files = append(files, file)
	}
	config := types.Config{Importer: s.importer, IgnoreFuncBodies: true}
	checked, err := config.Check(p.ImportPath, s.files, files, nil)
	if err != nil {
		s.Fatal(err)
	}
	return checked.Scope()
}
