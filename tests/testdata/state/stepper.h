/* Runs the model "net" STEPS times on one arena. It has one input of FED_BYTES, and one output of KEPT_BYTES. */
#include "net.h"

#define STEPPER_ARENA_BYTES (NET_ARENA_BYTES + FED_BYTES + KEPT_BYTES)
#define STEPPER_ARENA_ALIGN NET_ARENA_ALIGN
#define STEPPER_STATE_BYTES NET_STATE_BYTES
#define STEPPER_INPUT_COUNT 1
#define STEPPER_OUTPUT_COUNT 1
#define STEPPER_ERROR_DEVICE NET_ERROR_DEVICE
#define STEPPER_ERROR_NO_DEVICE NET_ERROR_NO_DEVICE
#define stepper_device_error net_device_error

void stepper_reset(void *arena);
void *stepper_input(void *arena, int index);
int stepper_run(void *arena);
const void *stepper_output(void *arena, int index);
size_t stepper_output_dim(const void *arena, int index, int axis);
