package tests

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/smelt/smelt/internal/testing/testenv"
)

// The page's script would end after the browser's load event, so an image holds that back until the script reports.
const heldBack = `<img src="wait"><script>
new MutationObserver(() => fetch('done')).observe(document.querySelector('output'), {childList: true});
</script>`

func TestDigitsInAPage(t *testing.T) {
	if !testenv.Full() {
		t.Skip("a browser is only for the long run")
	}
	installed(t, "wasm")
	dir, example := t.TempDir(), filepath.Join(testenv.Root(), "examples", "digits")
	for _, words := range [][]string{
		{"smelt", "compile", filepath.Join(example, "float", "model.onnx"), "--target", "wasm", "--no-board", "-o", dir},
		{"make", "-C", dir},
	} {
		if output, err := exec.CommandContext(t.Context(), words[0], words[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%q: %v\n%s", words, err, output)
		}
	}
	page, err := os.ReadFile(filepath.Join(example, "page", "index.html"))
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "index.html"), append(page, heldBack...), 0o666)
	}
	if err != nil {
		t.Fatal(err)
	}
	done, routes := make(chan bool, 1), http.NewServeMux()
	routes.Handle("/", http.FileServer(http.Dir(dir)))
	routes.HandleFunc("/done", func(http.ResponseWriter, *http.Request) { done <- true })
	routes.HandleFunc("/wait", func(http.ResponseWriter, *http.Request) {
		select {
		case <-done:
		case <-time.After(time.Minute):
		}
	})
	server := httptest.NewServer(routes)
	defer server.Close()
	if shown := testenv.Browse(t, server.URL); !strings.Contains(shown, "<output>Digit 0,") {
		t.Errorf("the page does not read its ring as a 0:\n%s", shown)
	}
}

// checkWasmImports is checkSymbols for an object that is no ELF file.
func checkWasmImports(t *testing.T, object, name string) {
	listing, err := exec.CommandContext(t.Context(), "llvm-nm", "--undefined-only", "--just-symbol-name", object).Output()
	if err != nil {
		testenv.Missing(t, err)
	}
	for symbol := range strings.FieldsSeq(string(listing)) {
		isLinkers := symbol == "__stack_pointer" || symbol == "__indirect_function_table"
		if !isLinkers && !strings.HasPrefix(symbol, name+"_") && !allowedImport.MatchString(symbol) {
			t.Errorf("the model needs %s", symbol)
		}
	}
}
