package fileio

import (
	"testing"
	"testing/fstest"
)

func TestTextIsTheSameHoweverItWasSaved(t *testing.T) {
	for _, saved := range []string{
		"é\n\nb", "é\r\n\r\nb", "é\r\rb", "\ufeffé\n\nb",
		"\xff\xfe\xe9\x00\r\x00\n\x00\n\x00b\x00", "\xfe\xff\x00\xe9\x00\n\x00\n\x00b",
	} {
		text, err := ReadTextFS(fstest.MapFS{"file": {Data: []byte(saved)}}, "file")
		if string(text) != "é\n\nb" || err != nil {
			t.Errorf("%q gives %q, %v", saved, text, err)
		}
	}
}
