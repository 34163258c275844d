/* All that the serial transport needs from a board, here for the first UART of Arm's MPS2. */
#include "board.h"

#define UART(offset) (*(volatile uint32_t *)(0x40004000 + (offset)))
#define DATA UART(0x00)
#define STATE UART(0x04)
#define CONTROL UART(0x08)
#define BAUD_DIVIDER UART(0x10)

enum { TRANSMIT_FULL = 1, RECEIVE_FULL = 2 };
enum { TRANSMIT_AND_RECEIVE = 3 };
enum { CLOCK_HZ = 25000000 };

void board_set_up(void)
{
    BAUD_DIVIDER = CLOCK_HZ / BOARD_SERIAL_BAUD;
    CONTROL = TRANSMIT_AND_RECEIVE;
    (void)DATA; /* drops a byte from before the reset */
}

uint8_t board_serial_get(void)
{
    while (!(STATE & RECEIVE_FULL)) {
    }
    return (uint8_t)DATA;
}

void board_serial_put(uint8_t byte)
{
    while (STATE & TRANSMIT_FULL) {
    }
    DATA = byte;
}
