package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"
)

var job = Job{Identity: []byte("ours"), Input: []byte{flag, escape, 3}, MostOutput: 8}

func words(values ...uint32) []byte {
	encoded, _ := binary.Append(nil, binary.LittleEndian, values)
	return encoded
}

// conversation is what a board sends in a run.
var conversation = []frame{
	{kindHello, 0, job.Identity}, {kindRead, 1, words(1, 256)}, {kindWrite, 2, []byte{escape, flag, 0}},
	{kindPrint, 3, []byte("done")}, {kindExit, 4, words(0)},
}

func encodeAll(frames ...frame) (stream []byte) {
	for _, f := range frames {
		stream = append(stream, f.encode()...)
	}
	return stream
}

func TestNoFlippedBitOrLostByteGivesAnotherFrame(t *testing.T) {
	want := conversation[2]
	sound := want.encode()
	for i := range 9 * len(sound) {
		stream := slices.Clone(sound)
		if at, bit := i/9, i%9; bit < 8 {
			stream[at] ^= 1 << bit
		} else {
			stream = slices.Delete(stream, at, at+1)
		}
		d, found := decoder{}, 0
		for _, b := range append(stream, sound...) {
			if f, _ := d.add(b); f != nil {
				if found++; !bytes.Equal(f.encode(), sound) {
					t.Errorf("%x gives %v", stream, f)
				}
			}
		}
		if found == 0 {
			t.Errorf("the frame after %x is lost", stream)
		}
	}
}

func TestRefusals(t *testing.T) {
	for want, stream := range map[string][]byte{
		"damaged or lost":           bytes.Repeat([]byte{'x'}, mostFailures*(mostBytes+1)),
		"request 7 in place of 1":   frame{kindWrite, 7, nil}.encode(),
		"protocol does not have":    frame{kindRead, 1, words(0, mostData+1)}.encode(),
		"far more than its outputs": frame{kindWrite, 1, make([]byte, 9)}.encode(),
		"another image in mid-run":  frame{kindHello, 0, []byte("theirs")}.encode(),
		"reset 3 times":             bytes.Repeat(encodeAll(conversation[1], conversation[0]), 3),
	} {
		s := session{Job: job}
		if _, err := s.receive(append(conversation[0].encode(), stream...)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// An emulator keeps all the polls that were sent during a long run, and repeats its request for each.
func TestAQueueOfPollsIsNoFailure(t *testing.T) {
	s := session{Job: job}
	s.poll()
	sent, err := s.receive(encodeAll(slices.Insert(slices.Clone(conversation), 2, slices.Repeat(conversation[2:3], 500)...)...))
	want := encodeAll(frame{kindAnswer, 0, nil}, frame{kindAnswer, 1, job.Input[1:]}, frame{kindAnswer, 2, nil},
		frame{kindAnswer, 3, nil})
	if err != nil || !bytes.Equal(sent, want) || !bytes.Equal(s.Output, conversation[2].data) || !s.hasExited {
		t.Errorf("sent %x and got %+v: %v", sent, s.Outcome, err)
	}
}

func TestABoardThatNeverGreets(t *testing.T) {
	says := func(stream []byte) func(net.Conn) {
		return func(board net.Conn) { _, _ = board.Write(stream) }
	}
	for want, board := range map[string]func(net.Conn){
		"it is silent":       func(net.Conn) {},
		"check the baud":     says([]byte("U-Boot\r\n")),
		"runs another image": says(frame{kindHello, 0, []byte("theirs")}.encode()),
		"must also reset it": says(conversation[4].encode()),
		"only echoes":        func(board net.Conn) { _, _ = io.Copy(board, board) },
		"the port is gone":   func(board net.Conn) { _ = board.Close() },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			ours, theirs := net.Pipe()
			go board(theirs)
			_, err := Line{ours, 115_200, time.Second}.Run(t.Context(), job)
			if err = errors.Join(err, ours.Close()); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}
