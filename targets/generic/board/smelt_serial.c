/* The test program's files and console over a serial line. It needs only board_serial_get and board_serial_put.
 *
 * A frame is a kind in 8 bits, a number in 32, up to MOST_DATA bytes, and the CRC-32 of those, all little-endian. It
 * stands between two FLAG bytes; a FLAG or ESCAPE within it is sent as ESCAPE and the byte with bit 5 flipped.
 *
 * The board sends a request, and listens until the ANSWER with the same number comes. It sends the request again at each
 * POLL, so the host does all the timing, and the UART needs no interrupt and no buffer.
 *
 * HELLO  the image's identity                 is request 0, and so tells the host of a reset
 * READ   an offset and a size, 32 bits each   is answered with those bytes of the input, or with fewer at its end
 * WRITE  bytes of the output
 * PRINT  text for the console
 * EXIT   the status in 32 bits                gets no answer */
#include <string.h>

#include "board.h"

enum { FLAG = 0x7E, ESCAPE = 0x7D, FLIP = 0x20 };
enum { HELLO = 'H', READ = 'R', WRITE = 'W', PRINT = 'P', EXIT = 'X', ANSWER = 'a', POLL = 'p' };
enum { HEAD_BYTES = 5, MOST_DATA = 256, CRC_BYTES = 4 };

#define CRC_START 0xFFFFFFFFu
#define CRC_RESIDUE 0xDEBB20E3u /* of any bytes that are followed by their CRC */

/* Smelt puts a digest of the image here before it flashes it. The last byte is the protocol's version. */
static const volatile char identity[16] = "smelt:unstamped\1";

static uint8_t received[HEAD_BYTES + MOST_DATA + CRC_BYTES];
static uint32_t number, input_offset;

static uint32_t add_to_crc(uint32_t crc, uint8_t byte)
{
    crc ^= byte;
    for (int bit = 0; bit < 8; bit++) {
        crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320u : 0);
    }
    return crc;
}

static uint32_t put_bytes(uint32_t crc, const volatile void *data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) {
        const uint8_t byte = ((const volatile uint8_t *)data)[i];

        if (byte == FLAG || byte == ESCAPE) {
            board_serial_put(ESCAPE);
            board_serial_put(byte ^ FLIP);
        } else {
            board_serial_put(byte);
        }
        crc = add_to_crc(crc, byte);
    }
    return crc;
}

static void put_frame(uint8_t kind, const volatile void *data, size_t bytes)
{
    uint32_t crc;

    board_serial_put(FLAG);
    crc = put_bytes(CRC_START, &kind, 1);
    crc = put_bytes(crc, &number, sizeof number);
    crc = ~put_bytes(crc, data, bytes);
    put_bytes(0, &crc, sizeof crc);
    board_serial_put(FLAG);
}

/* Waits for an undamaged frame, and returns the size of its data. The CRC waits for the end, so that no byte is missed. */
static size_t get_frame(void)
{
    for (;;) {
        uint32_t crc = CRC_START;
        size_t bytes = 0;
        uint8_t byte, flip = 0;

        while ((byte = board_serial_get()) != FLAG) {
            if (byte != ESCAPE && bytes++ < sizeof received) {
                received[bytes - 1] = byte ^ flip;
            }
            flip = byte == ESCAPE ? FLIP : 0;
        }
        if (bytes >= HEAD_BYTES + CRC_BYTES && bytes <= sizeof received) {
            for (size_t i = 0; i < bytes; i++) {
                crc = add_to_crc(crc, received[i]);
            }
            if (crc == CRC_RESIDUE) {
                return bytes - HEAD_BYTES - CRC_BYTES;
            }
        }
    }
}

static size_t exchange(uint8_t kind, const volatile void *data, size_t bytes)
{
    put_frame(kind, data, bytes);
    for (;;) {
        const size_t answered = get_frame();

        if (received[0] == POLL) {
            put_frame(kind, data, bytes);
        } else if (received[0] == ANSWER && memcmp(received + 1, &number, sizeof number) == 0) {
            number++;
            return answered;
        }
    }
}

/* Returns the size of the answer's data. */
static size_t request(uint8_t kind, const void *data, size_t bytes)
{
    if (number == 0) {
        exchange(HELLO, identity, sizeof identity);
    }
    return exchange(kind, data, bytes);
}

static void send(uint8_t kind, const uint8_t *data, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += MOST_DATA) {
        request(kind, data + done, bytes - done < MOST_DATA ? bytes - done : MOST_DATA);
    }
}

int board_rewind(void)
{
    input_offset = 0;
    return 1;
}

int board_read(void *data, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += MOST_DATA) {
        const uint32_t size = bytes - done < MOST_DATA ? (uint32_t)(bytes - done) : MOST_DATA;
        const uint32_t range[2] = {input_offset, size};

        if (request(READ, range, sizeof range) != size) {
            return 0;
        }
        memcpy((uint8_t *)data + done, received + HEAD_BYTES, size);
        input_offset += size;
    }
    return 1;
}

void board_write(const void *data, size_t bytes)
{
    send(WRITE, data, bytes);
}

void board_print(const char *text)
{
    send(PRINT, (const uint8_t *)text, strlen(text));
}

void board_exit(int status)
{
    const int32_t code = status;

    for (;;) {
        request(EXIT, &code, sizeof code);
    }
}
