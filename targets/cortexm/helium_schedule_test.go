package cortexm

import (
	"strings"
	"testing"
)

func TestScheduleAlternatesPipes(t *testing.T) {
	got, err := schedulerFrom(1).Schedule(`
		vldrb.8 %a, [r1], #16
		vldrb.8 %b, [r1], #16
		vmladava.s8 r0, q0, %a
		vmladava.s8 r2, q0, %b`)
	want := "vldrb.8 q1, [r1], #16\nvmladava.s8 r0, q0, q1\nvldrb.8 q2, [r1], #16\nvmladava.s8 r2, q0, q2\n"
	if got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

// Each line depends on the one before, through a register, the predicate or memory.
func TestScheduleKeepsDependences(t *testing.T) {
	const text = "vmul.i32 q0, q1, q1\nvadd.i32 q1, q2, r3\nvaddv.s8 r0, q1\nvctp.8 r0\nvpst\nvstrbt.8 q2, [r1]\n" +
		"vstrb.8 q3, [r2], #16\nstr r2, [sp]\nldr r4, [sp]\n"
	if got, err := schedulerFrom(4).Schedule(text); got != text || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestScheduleRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"vadd.i8 %a, %a, r0": "read before",
		"vldrb.8 %a, [r0]\nvldrb.8 %b, [r1]\nvadd.i8 q0, %a, %b": "needs over 1 vectors",
	} {
		if _, err := schedulerFrom(7).Schedule(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v; want %q", text, err, want)
		}
	}
}
