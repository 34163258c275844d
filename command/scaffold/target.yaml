# A target for Smelt. It runs every model as it stands: what you leave out comes from the target that it extends.
# Smelt's docs/targets.md explains every key. Paths are relative to this file.
version: 1
name: NAME
description: A new target
extends: BASE  # a name from 'smelt targets', or another target's folder

## Memories. With a scratchpad, Smelt cuts layers into tiles and copies them in and out. To copy by DMA, define the
## templates "copy" and "wait" in any .tmpl file.
# cores: 2
# memories:
#   - {name: flash, origin: 0x00000000, size: 1M}
#   - {name: ram, origin: 0x20000000, size: 256K}
#   - {name: L1, role: scratchpad, size: 16K, double_buffer: true}

## How to build. The compiler takes GCC's options.
# toolchain:
#   compiler: cc
#   flags: [-O2, -Wall]

## Start-up code and linker script of the test program. A file replaces the extended target's of the same name;
## 'smelt compile' writes those to board/.
# board:
#   files: [board/link.ld.tmpl]

## How to run an image: an emulator, or a debug probe with semihosting. No shell reads this.
# run:
#   command: [my-emulator, --semihosting, "{image}"]
## Or, for a board on a serial port, as docs/hardware.md explains:
#   flash: [my-flasher, "{image}"]
#   serial: {port: /dev/ttyACM0}

## ONNX operators of your own. A binding whose kind is the operator's name computes it.
# operators:
#   - name: com.example.Scale
#     attributes: {gain: 1.0}
#     outputs: [{type: float32, shape: .X.Shape}]

# Each layer goes to the first binding that accepts it. 'smelt inspect MODEL' shows a model's layers, and
# 'smelt targets check FOLDER' tests these bindings.
engines:
  - name: mine
    templates: ["*.tmpl"]
    # runtime: [driver.h]  # C helpers whose names begin with smelt_
    bindings:
      - name: softmax
        kind: Softmax
        signatures: ["(float32) -> float32"]
        constraints:
          - require: eq .Op.Axis (sub .X.Rank 1)
            otherwise: it works only along the last axis
        splits: [{axis: -1, whole: true}]  # Smelt may cut the output anywhere else
        scratch: mul 4 (last .Tile)  # bytes: a float for each element of a row
        template: softmax.c.tmpl
