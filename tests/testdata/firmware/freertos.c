/* Runs the model in a task whose stack is NET_STACK_BYTES and one saved context, while another takes turns with it. */
#include "FreeRTOS.h"
#include "task.h"

#include "board/board.h"
#include "net.h"

#define VTOR (*(volatile uint32_t *)0xE000ED08)
enum { CONTEXT_BYTES = 208, SVC = 11, PENDSV = 14, SYSTICK = 15 };

void vPortSVCHandler(void), xPortPendSVHandler(void), xPortSysTickHandler(void);

static volatile float turns;

static void rival(void *unused)
{
    for ((void)unused;; vTaskDelay(1)) turns += 1;
}

static void infer(void *arena)
{
    const int status = net_run(arena);

    vTaskDelay(1); /* The stack is checked at each switch. */
    board_write(net_output(arena, 0), board_model.tensors[1].bytes);
    board_exit(status || turns < 3);
}

void vApplicationStackOverflowHook(TaskHandle_t task, char *name)
{
    (void)task;
    board_print(name);
    board_print(" has overflowed its stack\n");
    board_exit(1);
}

int task_run(void *arena)
{
    static uintptr_t vectors[SYSTICK + 1] __attribute__((aligned(1024)));

    for (int i = 0; i < SYSTICK; i++) vectors[i] = ((const volatile uintptr_t *)VTOR)[i];
    vectors[SVC] = (uintptr_t)vPortSVCHandler;
    vectors[PENDSV] = (uintptr_t)xPortPendSVHandler;
    vectors[SYSTICK] = (uintptr_t)xPortSysTickHandler;
    VTOR = (uintptr_t)vectors;
    xTaskCreate(rival, "rival", configMINIMAL_STACK_SIZE, NULL, 2, NULL);
    xTaskCreate(infer, "infer", (NET_STACK_BYTES + CONTEXT_BYTES) / sizeof(StackType_t), arena, 1, NULL);
    vTaskStartScheduler();
    return 1;
}
