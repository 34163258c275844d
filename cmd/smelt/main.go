// Smelt turns an ONNX model into C for one piece of hardware, and builds, runs and checks it.
package main

import (
	"os"

	"github.com/smelt/smelt/command"
)

func main() {
	os.Exit(command.Main())
}
