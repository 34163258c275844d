package main

// siliconRecord is the fewest cycles that MLPerf Tiny v0.5 to v1.4 has seen on a Cortex-M4 with no accelerator. All were
// measured on a NUCLEO-L4R5ZI, and are published in the closed division of mlcommons/tiny_results_ and their round.
type siliconRecord struct {
	cycles           int
	submitter, round string
}

const recordMHz = 120

var siliconRecords = map[string]siliconRecord{
	"ad_int8":  {486_196, "Plumerai", "v1.1"},
	"kws_int8": {5_182_466, "STMicroelectronics", "v1.2"},
	"ic_int8":  {19_815_059, "STMicroelectronics", "v1.2"},
	"vww_int8": {10_671_410, "STMicroelectronics", "v1.2"},
}
