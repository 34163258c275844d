/* MemPool's register map. These addresses are the same in all versions of the chip, but for the cache's and ITA's. */
#pragma once

#define SMELT_MEMPOOL_REGISTER(address) (*(volatile uint32_t *)(address))

/* Takes twice the exit status, plus 1. */
#define SMELT_MEMPOOL_END 0x40000000u

/* Takes the number of a core, or that for all. */
#define SMELT_MEMPOOL_WAKE 0x40000004u
#define SMELT_MEMPOOL_ALL_CORES 0xFFFFFFFFu

/* Takes the end of what the read-only cache covers, from the start of L2. The chips with ITA have an older map. */
#ifndef SMELT_MEMPOOL_CACHE_END
#define SMELT_MEMPOOL_CACHE_END (SMELT_MEMPOOL_HAS_ITA ? 0x40000024u : 0x40000058u)
#endif

#define SMELT_MEMPOOL_UART 0xC0000000u

/* To read START begins a transfer. DONE is then 0 until it has ended. */
#define SMELT_DMA_SOURCE 0x40010000u
#define SMELT_DMA_DESTINATION 0x40010004u
#define SMELT_DMA_BYTES 0x40010008u
#define SMELT_DMA_START 0x40010014u
#define SMELT_DMA_DONE 0x40010018u

/* The registers of one ITA unit. The units follow each other. */
typedef struct {
    uint32_t state, input, output, rescaling, sequence, embedding, projection, unused[5];
} smelt_ita_unit;
#define SMELT_ITA_BASE 0x40000040u
#define SMELT_ITA_UNITS 4
#define SMELT_ITA_START 0x11u
#define SMELT_ITA_BUSY 0x2u
#define SMELT_ITA_DONE 0x4u
