package wire

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"
)

// Line is an open serial port.
type Line struct {
	Port io.ReadWriter
	Baud int
	// Patience is how long the board may take to greet the host.
	Patience time.Duration
}

const longestPause = time.Second

// Run serves a board until it exits. The caller must then close the port, which ends a read or a write that is under way.
func (l Line) Run(ctx context.Context, job Job) (*Outcome, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	heard, send := make(chan []byte), make(chan []byte, 4)
	go func() { cancel(l.listen(ctx, heard)) }()
	go func() { cancel(l.speak(ctx, send)) }()

	// The line is taken to be silent after the time of the longest frame, and a little for USB.
	const bitsPerByte, latency = 10, 50 * time.Millisecond
	shortest := latency + 2*mostBytes*bitsPerByte*time.Second/time.Duration(l.Baud)
	s, pause, greeting := &session{Job: job}, shortest, time.After(l.Patience)
	silence := time.NewTimer(0) // The greeting may have come before the port was open.
	for !s.hasExited {
		var frames []byte
		var err error
		select {
		case <-ctx.Done():
			return nil, s.explain(context.Cause(ctx))
		case <-greeting:
			if !s.hasBegun() {
				return nil, s.explain(fmt.Errorf("%v have passed", l.Patience))
			}
		case <-silence.C:
			frames, pause = s.poll(), max(min(2*pause, longestPause), shortest)
			silence.Reset(pause)
		case bytes := <-heard:
			if frames, err = s.receive(bytes); err != nil {
				return nil, err
			}
			pause = shortest
			silence.Reset(pause)
		}
		if len(frames) > 0 {
			select {
			case send <- frames:
			default: // The board takes no bytes. What is dropped is made up for as if the line had lost it.
			}
		}
	}
	return &s.Outcome, nil
}

func (s *session) explain(err error) error {
	if s.hasBegun() {
		return err
	}
	return fmt.Errorf("%w, and the board has not answered: %s", err,
		cmp.Or(s.stranger, "it is silent; check the port, and that board_set_up starts the UART"))
}

func (l Line) listen(ctx context.Context, heard chan<- []byte) error {
	for {
		buffer := make([]byte, 2*mostBytes)
		n, err := l.Port.Read(buffer)
		if err != nil {
			return lost(err)
		}
		select {
		case heard <- buffer[:n]:
		case <-ctx.Done():
			return nil
		}
	}
}

func (l Line) speak(ctx context.Context, send <-chan []byte) error {
	for {
		select {
		case frames := <-send:
			if _, err := l.Port.Write(frames); err != nil {
				return lost(err)
			}
		case <-ctx.Done():
			return nil
		}
	}
}

func lost(err error) error {
	return fmt.Errorf("the port is gone, as when a board is unplugged (%w)", err)
}
