package command

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"
)

// patience is how long a command may stay silent.
const patience = time.Second

// progressLine is one line of status that rewrites itself. A nil progressLine shows nothing. Its methods are safe for concurrent use.
type progressLine struct {
	out   io.Writer
	start time.Time
	stop  chan struct{}

	mutex sync.Mutex
	text  string
	shown int
}

// startProgress returns a line that appears after a second, or nil if out is no terminal.
func startProgress(out io.Writer) *progressLine {
	file, ok := out.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return nil
	}
	if info, err := file.Stat(); err != nil || info.Mode()&os.ModeCharDevice == 0 {
		return nil
	}
	l := &progressLine{out: out, start: time.Now(), stop: make(chan struct{})}
	go func() {
		ticker := time.NewTicker(patience / 4)
		defer ticker.Stop()
		for {
			select {
			case now := <-ticker.C:
				l.draw(now)
			case <-l.stop:
				return
			}
		}
	}()
	return l
}

// Set says what is being done now.
func (l *progressLine) Set(text string) {
	l.locked(func() { l.text = text })
}

// Clear takes the line away until the next Set, so that other text can be printed.
func (l *progressLine) Clear() {
	l.locked(func() {
		l.text = ""
		l.show("")
	})
}

// Stop clears the line for good.
func (l *progressLine) Stop() {
	l.Clear()
	l.locked(func() { close(l.stop) })
}

func (l *progressLine) locked(do func()) {
	if l != nil {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		do()
	}
}

func (l *progressLine) draw(now time.Time) {
	l.locked(func() {
		if elapsed := now.Sub(l.start); elapsed >= patience && l.text != "" {
			l.show(fmt.Sprintf("%.68s (%d s)", l.text, int(elapsed.Seconds())))
		}
	})
}

// show overwrites the line with spaces, which every terminal understands.
func (l *progressLine) show(text string) {
	text = strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII || unicode.IsControl(r) {
			return '?'
		}
		return r
	}, text)
	if text != "" || l.shown > 0 {
		_, _ = fmt.Fprintf(l.out, "\r%-*s\r", l.shown, text) // Progress is a courtesy.
	}
	l.shown = len(text)
}
