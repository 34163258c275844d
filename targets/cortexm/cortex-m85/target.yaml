version: 1
name: cortex-m85
description: Arm Cortex-M85 with Helium, built and run as a Cortex-M55, which has the same instructions
extends: cortex-m55

timing: {core: ""}
