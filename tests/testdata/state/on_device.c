/* A stepper that gives the state as a reset leaves it on the GPU, for a model that returns its old state. */
#include "stepper.h"

#include <string.h>

int stepper_run(void *arena)
{
    net_device *device;
    int status = net_device_create(&device);

    if (!status) status = net_device_run(device, arena, NULL);
    if (!status) status = net_device_reset(device, NULL);
    if (!status) status = net_device_run(device, arena, NULL);
    net_device_destroy(device);
    memcpy((char *)stepper_input(arena, 0) + FED_BYTES, net_output(arena, 0), KEPT_BYTES);
    return status;
}
