package smelt_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/targets/builtin"
)

func Example() {
	data, err := os.ReadFile("examples/digits/int8/model.onnx")
	if err != nil {
		log.Fatal(err)
	}
	model, err := smelt.Decode(data, "")
	if err != nil {
		log.Fatal(err)
	}
	target, err := builtin.Lookup("cortex-m4")
	if err != nil {
		log.Fatal(err)
	}
	out, err := model.Compile(context.Background(), smelt.Options{
		Target: target, Name: "digits", Memory: map[string]int{"ram": 16 << 10},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(out.Inputs[0].Name, out.Inputs[0].Type, out.Inputs[0].Shape)
	fmt.Println("fits:", out.ArenaBytes <= 16<<10, "header:", len(out.Files["digits.h"]) > 0)
	// Output:
	// image float32 [1,1,8,8]
	// fits: true header: true
}
