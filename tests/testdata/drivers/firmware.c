#include <stdio.h>
#include <sys/mman.h>

#include "one.h"
#include "ten.h"

int broken;
static float arena[64] __attribute__((aligned(16)));

#define RUN(label, model) do { \
    printf(label ": "); \
    *model##_input_x(arena) = 0; \
    const int status = model##_run(arena); \
    if (status == ONE_ERROR_DEVICE) printf("status %d\n", status); else printf("%g\n", *model##_output_y(arena)); \
} while (0)

int main(void)
{
    if (mmap(one_w_memory, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != one_w_memory) return 1;
    broken = 1;
    RUN("no power", one);
    broken = 0;
    RUN("run", one);
    RUN("again", one);
    RUN("other", ten);
    RUN("back", one);
    broken = 1;
    RUN("fault", one);
    broken = 0;
    printf("stop: ");
    one_stop();
    one_stop();
    printf("done\nrestart: ");
    one_reset(arena);
    *one_input_x(arena) = 0;
    if (one_run(arena) == 0) printf("%g\n", *one_output_y(arena));
    return 0;
}
