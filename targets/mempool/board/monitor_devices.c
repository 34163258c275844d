/* The control registers, the UART and the DMA engine. */
#include "monitor.h"

enum { POISON = 0x5A };

static struct {
    uint32_t source, destination, bytes, done;
    /* The transfer under way. */
    const uint8_t *from;
    uint8_t *to;
    uint32_t left;
} dma;

static uint32_t cache_end;

/* The destination is poisoned now, and written only when the firmware asks, so that a missing wait shows. */
static void start_transfer(void)
{
    const uint32_t near = dma.source < dma.destination ? dma.source : dma.destination;

    if (dma.left > 0) {
        monitor_fault("DMA is busy with another transfer, to", dma.destination);
    }
    dma.from = monitor_memory(dma.source, dma.bytes);
    dma.to = monitor_memory(dma.destination, dma.bytes);
    if (!dma.from || !dma.to || dma.bytes == 0 || near < SMELT_MEMPOOL_CORES * SMELT_MEMPOOL_STACK_BYTES ||
        (dma.source < MONITOR_L2_START) == (dma.destination < MONITOR_L2_START)) {
        monitor_fault("DMA must move bytes between L2 and L1 above the stacks, unlike that to", dma.destination);
    }
    if (dma.destination >= MONITOR_L2_START && dma.destination < cache_end) {
        monitor_fault("DMA writes behind the read-only cache, to", dma.destination);
    }
    dma.left = dma.bytes;
    dma.done = 0;
    for (uint32_t i = 0; i < dma.left; i++) {
        dma.to[i] = POISON;
    }
}

static uint32_t finish_transfer(void)
{
    for (uint32_t i = 0; i < dma.left; i++) {
        dma.to[i] = dma.from[i];
    }
    dma.done |= dma.left > 0;
    dma.left = 0;
    return dma.done;
}

static int is_ita(uint32_t address)
{
    return SMELT_MEMPOOL_HAS_ITA && address % 4 == 0 &&
           address - SMELT_ITA_BASE < SMELT_ITA_UNITS * sizeof(smelt_ita_unit);
}

uint32_t monitor_load(uint32_t address)
{
    if (address == SMELT_DMA_START) {
        start_transfer();
        return 0;
    }
    if (address == SMELT_DMA_DONE) {
        return finish_transfer();
    }
    if (address == SMELT_MEMPOOL_CACHE_END) {
        return cache_end;
    }
    if (is_ita(address)) {
        return monitor_ita_load(address - SMELT_ITA_BASE);
    }
    monitor_fault("nothing answers at", address);
}

void monitor_store(uint32_t address, uint32_t value)
{
    const char text[] = {(char)value, 0};

    switch (address) {
    case SMELT_MEMPOOL_END: monitor_exit(value >> 1);
    case SMELT_MEMPOOL_WAKE: monitor_wake(value); break;
    case SMELT_MEMPOOL_CACHE_END: cache_end = value; break;
    case SMELT_MEMPOOL_UART: monitor_print(text); break;
    case SMELT_DMA_SOURCE: dma.source = value; break;
    case SMELT_DMA_DESTINATION: dma.destination = value; break;
    case SMELT_DMA_BYTES: dma.bytes = value; break;
    default:
        if (!is_ita(address)) {
            monitor_fault("nothing answers at", address);
        }
        monitor_ita_store(address - SMELT_ITA_BASE, value);
    }
}
