package wire

import (
	"bytes"
	"slices"
	"testing"
)

// FuzzSession runs a board over a line that fails as the script says. The run may fail, but never gives wrong bytes.
// The board then sends any bytes, and a sound frame of any content.
func FuzzSession(f *testing.F) {
	for i, last := range conversation {
		f.Add(make([]byte, 2*i), []byte{}, last.kind, last.number, last.data)
	}
	f.Add([]byte{0, 0, 0, 1, 10, 0, 3, 0, 0, 4, 5, 5, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}, []byte{}, byte(0), uint32(0), []byte{})
	f.Add([]byte{0}, []byte{}, byte(kindRead), uint32(1), words(1<<32-1, 256))
	f.Add([]byte{}, bytes.Repeat([]byte{escape}, 2*mostBytes+3), byte(kindHello), uint32(0), make([]byte, mostData+1))
	f.Fuzz(func(t *testing.T, script, stream []byte, kind byte, number uint32, data []byte) {
		s := session{Job: job}
		if !playOverFaultyLine(t, &s, script) {
			return
		}
		sent, _ := s.receive(slices.Concat(stream, frame{kind, number, data}.encode()))
		if len(s.plain) > mostBytes || int64(len(s.Output)) > job.MostOutput || len(s.Console) > mostConsoleBytes {
			t.Errorf("it holds too much: %+v", s)
		}
		var board decoder
		for _, b := range sent {
			if f, isDamaged := board.add(b); isDamaged || f != nil && !bytes.Contains(job.Input, f.data) {
				t.Errorf("it sent %x", sent)
			}
		}
	})
}

// playOverFaultyLine reports whether the session goes on after the script. Each step of that carries what is under way
// in one direction, or does the line or the board some harm.
func playOverFaultyLine(t *testing.T, s *session, script []byte) bool {
	var board decoder
	toHost, toBoard, next := conversation[0].encode(), []byte{}, 0
	for i, step := range script {
		line, place := []*[]byte{&toHost, &toBoard}[i%2], int(step/8)
		switch step % 8 {
		case 1:
			*line = nil
		case 2:
			if len(*line) > 0 {
				(*line)[place%len(*line)] ^= 1 << (i / 2 % 8)
			}
		case 3:
			toBoard = append(toBoard, s.poll()...)
		case 4:
			board, next, toBoard, toHost = decoder{}, 0, nil, append(toHost, conversation[0].encode()...)
		case 5:
			continue
		}
		if i%2 == 0 {
			sent, err := s.receive(toHost)
			if s.hasExited && !bytes.Equal(s.Output, conversation[2].data) {
				t.Errorf("the output is %x", s.Output)
			}
			if toHost, toBoard = nil, append(toBoard, sent...); err != nil || s.hasExited {
				return false
			}
			continue
		}
		for _, b := range toBoard {
			f, _ := board.add(b)
			if f == nil || f.kind == kindAnswer && int(f.number) != next {
				continue
			} else if f.kind == kindAnswer {
				if conversation[next].kind == kindRead && !bytes.Equal(f.data, job.Input[1:]) {
					t.Errorf("the input is %x", f.data)
				}
				next++
			}
			toHost = append(toHost, conversation[next].encode()...)
		}
		toBoard = nil
	}
	return true
}
