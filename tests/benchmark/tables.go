package main

import "fmt"

var (
	cycles       = column{"estimated cycles", func(e entry) any { return e.cycles }}
	cyclesPerMAC = column{"cycles per MAC", func(e entry) any { return ratio(e.cycles, e.macs) }}
	peerCycles   = column{"TFLM's cycles", func(e entry) any { return e.peer.cycles }}
	cycleSpeedup = column{"speedup over TFLM", func(e entry) any { return ratio(e.peer.cycles, e.cycles) }}
	relativeTime = column{"cycles relative to default", func(e entry) any { return ratio(e.cycles, e.usual.cycles) }}
	milliseconds = column{fmt.Sprintf("ms at %d MHz", recordMHz), func(e entry) any {
		return fmt.Sprintf("%.1f", ratio(e.cycles, 1000*recordMHz))
	}}
	recordCycles = column{"record, measured cycles", func(e entry) any { return siliconRecords[e.model].cycles }}
	recordHolder = column{"submitter", func(e entry) any {
		return siliconRecords[e.model].submitter + ", " + siliconRecords[e.model].round
	}}
	recordSpeedup = column{"speedup over record", func(e entry) any { return ratio(siliconRecords[e.model].cycles, e.cycles) }}

	instructions       = column{"instructions", func(e entry) any { return e.instructions }}
	instructionsPerMAC = column{"instructions per MAC", func(e entry) any { return ratio(e.instructions, e.macs) }}
	instructionGain    = column{"TFLM's instructions over Smelt's", func(e entry) any {
		return ratio(e.peer.instructions, e.instructions)
	}}

	beats       = column{"beats", func(e entry) any { return e.cycles }}
	beatsPerMAC = column{"beats per MAC", func(e entry) any { return ratio(e.cycles, e.macs) }}

	ram           = column{"RAM", func(e entry) any { return e.ram }}
	relativeRAM   = column{"RAM relative to TFLM", func(e entry) any { return ratio(e.ram, e.peer.ram) }}
	flash         = column{"flash", func(e entry) any { return e.flash }}
	relativeFlash = column{"flash relative to TFLM", func(e entry) any { return ratio(e.flash, e.peer.flash) }}
)

// tables are named as the comments that mark their places in the docs.
var tables = []table{
	{
		name: "headline", suite: "int8", inCycles: true, meansOnly: true,
		columns: []column{cycleSpeedup, relativeRAM, relativeFlash},
	},
	{
		name: "records", suite: "int8", inCycles: true,
		columns: []column{cycles, milliseconds, recordCycles, recordHolder, recordSpeedup},
		only:    func(e entry) bool { return e.target == "cortex-m4" && siliconRecords[e.model].cycles > 0 },
	},
	{name: "int8", suite: "int8", inCycles: true, columns: []column{cycles, cyclesPerMAC, peerCycles, cycleSpeedup}},
	{
		name: "sizes", suite: "int8",
		columns: []column{instructions, instructionsPerMAC, instructionGain, ram, relativeRAM, flash, relativeFlash},
	},
	{
		name: "irregular", suite: "irregular", inCycles: true, meansOnly: true,
		columns: []column{cyclesPerMAC, instructionsPerMAC},
	},
	{name: "rvv", suite: "rvv", columns: []column{instructions, instructionsPerMAC, beats, beatsPerMAC, ram, flash}},
	{name: "ram", suite: "ram", columns: []column{ram, relativeRAM, cycles, relativeTime}},
	{name: "flash", suite: "flash", columns: []column{flash, relativeFlash, cycles, relativeTime}},
	{name: "int16", suite: "int16", columns: []column{cycles, cyclesPerMAC, instructionsPerMAC, ram, flash}},
	{
		name: "float", suite: "float",
		columns: []column{cycles, cyclesPerMAC, instructionsPerMAC, instructionGain, ram, relativeRAM, flash, relativeFlash},
	},
}
