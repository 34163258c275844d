package deployer

import "github.com/smelt/smelt/tiling/schedule"

// TestStackBytes is the stack of the test program: that of the board, or on bare metal less where ram is short.
func (d *Deployment) TestStackBytes() int {
	// The bound leaves out a vendor's functions, whose data also need room, so the stack gets a part of what is spare.
	const programBytes, spareShare, align = 512, 4, 16
	most, least := int(d.Target.Board.Stack), d.Bounds.Stack+programBytes
	ram, taken, bytes := 0, d.ArenaBytes+d.Bounds.Static+least, d.memoryBytes()
	for _, m := range d.Target.Memories {
		if m.Name == schedule.RAM {
			ram = int(m.Size)
		} else if m.Role != "" && m.Origin == 0 && m.Section == "" {
			taken += bytes[m.Name] // It is a plain array.
		}
	}
	if ram == 0 || !d.Target.BareMetal() {
		return most
	}
	return min(most, (least+max(ram-taken, 0)/spareShare)/align*align)
}
