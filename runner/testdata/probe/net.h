/* A stand-in for a compiled model. Its input is {action, amount, 0, 0}, and it misbehaves on request. */
#ifndef NET_H
#define NET_H

#include <stddef.h>

#ifndef NET_ARENA_BYTES
#define NET_ARENA_BYTES 48
#endif
#define NET_ARENA_ALIGN 16

void net_reset(void *arena);
void *net_input(void *arena, int index);
int net_run(void *arena);
const void *net_output(void *arena, int index);
size_t net_output_dim(const void *arena, int index, int axis);

#endif
