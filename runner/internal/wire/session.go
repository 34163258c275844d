package wire

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	// mostFailures is how many frames in a row may be damaged or repeated.
	mostFailures = 40
	// mostResets is how often a run begins again.
	mostResets       = 2
	mostConsoleBytes = 64 << 10
)

// unstamped is the identity with which an image is built. Its last byte is the protocol's version.
var unstamped = []byte("smelt:unstamped\x01")

// Stamp gives an image an identity of its own, by which a board that still runs another is found out.
func Stamp(image []byte) (stamped, identity []byte, err error) {
	if !bytes.Contains(image, unstamped) {
		return nil, nil, errors.New("the image does not speak this version of the serial protocol; the board must " +
			"keep the built-in smelt_serial.c and bare_metal.c")
	}
	digest := sha256.Sum256(image)
	identity = digest[:len(unstamped)]
	return bytes.ReplaceAll(image, unstamped, identity), identity, nil
}

// Job is one run of an image.
type Job struct {
	Identity, Input []byte
	MostOutput      int64
}

// Outcome is what the board has sent, up to its exit.
type Outcome struct {
	Output, Console []byte
	Status          int32
}

// ErrTooMuchOutput is the error of a board that writes more than Job.MostOutput.
var ErrTooMuchOutput = errors.New("the firmware wrote far more than its outputs")

// session decides what to send. It knows no port and no clock.
type session struct {
	Job
	Outcome
	decoder
	// next is the number of the request that is awaited, and lastAnswer the answer to the one before.
	next       uint32
	lastAnswer []byte
	// isPolling says that nothing has been answered since the last poll. Only then is a repeated request answered, or a
	// queue of polls would bring as many answers.
	isPolling        bool
	failures, resets int
	hasExited        bool
	// stranger says what was heard in place of the greeting.
	stranger string
}

func (s *session) hasBegun() bool { return s.next > 0 }

func (s *session) poll() []byte {
	s.isPolling = true
	return frame{kind: kindPoll}.encode()
}

// receive takes bytes from the board, and returns what to send.
func (s *session) receive(heard []byte) (send []byte, err error) {
	for i := 0; i < len(heard) && err == nil && !s.hasExited; i++ {
		var more []byte
		if f, isDamaged := s.add(heard[i]); f != nil {
			more, err = s.take(*f)
		} else if isDamaged {
			more, err = s.takeDamage()
		}
		send = append(send, more...)
	}
	if s.stranger == "" && len(heard) > 0 {
		s.stranger = "it sends bytes that are no frames; check the baud rate, and that it runs the image"
	}
	return send, err
}

func (s *session) takeDamage() ([]byte, error) {
	if !s.hasBegun() {
		return nil, nil // A boot loader may print anything.
	} else if err := s.fail(); err != nil || s.isPolling {
		return nil, err
	}
	return s.poll(), nil
}

func (s *session) fail() error {
	if s.failures++; s.failures < mostFailures {
		return nil
	}
	return fmt.Errorf("%d frames in a row were damaged or lost; check the cable, or lower the baud rate", mostFailures)
}

func (s *session) take(f frame) ([]byte, error) {
	switch {
	case f.kind == kindAnswer || f.kind == kindPoll:
		s.stranger = "the line only echoes what it is sent; check the port and its wiring"
		return nil, nil
	case f.kind == kindHello && f.number == 0:
		return s.takeHello(f)
	case !s.hasBegun():
		s.stranger = "it is still in an earlier run; the flash command must also reset it"
		return nil, nil
	case f.number == s.next-1:
		return s.answerAgain()
	case f.number != s.next:
		return nil, fmt.Errorf("the board sent request %d in place of %d; its memory may have been overwritten", f.number, s.next)
	}
	data, err := s.serve(f)
	if err != nil || s.hasExited {
		return nil, err
	}
	return s.answer(data), nil
}

func (s *session) takeHello(f frame) ([]byte, error) {
	switch isOurs := bytes.Equal(f.data, s.Identity); {
	case !isOurs && s.hasBegun():
		return nil, errors.New("the board was given another image in mid-run; let all who use it give the same \"exclusive\"")
	case !isOurs:
		s.stranger = "it runs another image; check that the flash command writes to the board on this port"
		return nil, nil
	case s.next == 1:
		return s.answerAgain()
	case s.hasBegun():
		if s.resets++; s.resets > mostResets {
			return nil, fmt.Errorf("the board was reset %d times in mid-run; check its power supply and its watchdog", s.resets)
		}
		s.next, s.Output = 0, nil
		s.Console = bytes.Repeat([]byte("the board was reset in mid-run, so the run began again\n"), s.resets)
	}
	return s.answer(nil), nil
}

func (s *session) answer(data []byte) []byte {
	s.lastAnswer = frame{kindAnswer, s.next, data}.encode()
	s.next, s.failures, s.isPolling = s.next+1, 0, false
	return s.lastAnswer
}

func (s *session) answerAgain() ([]byte, error) {
	if !s.isPolling {
		return nil, nil
	}
	s.isPolling = false
	return s.lastAnswer, s.fail()
}

// serve does what a new request asks, and returns the data of its answer.
func (s *session) serve(f frame) ([]byte, error) {
	word := func(i int) uint64 { return uint64(binary.LittleEndian.Uint32(f.data[4*i:])) }
	switch size := uint64(len(s.Input)); {
	case f.kind == kindRead && len(f.data) == 8 && word(1) <= mostData:
		return s.Input[min(word(0), size):min(word(0)+word(1), size)], nil
	case f.kind == kindWrite && int64(len(s.Output)+len(f.data)) > s.MostOutput:
		return nil, ErrTooMuchOutput
	case f.kind == kindWrite:
		s.Output = append(s.Output, f.data...)
	case f.kind == kindPrint:
		s.Console = append(s.Console, f.data[:min(len(f.data), mostConsoleBytes-len(s.Console))]...)
	case f.kind == kindExit && len(f.data) == 4:
		s.Status, s.hasExited = int32(word(0)), true
	default:
		return nil, fmt.Errorf("the board sent a request of kind %q with %d bytes, which the protocol does not have",
			f.kind, len(f.data))
	}
	return nil, nil
}
