/* memcpy and memset in hardware loops. Those of picolibc take nine and six cycles for each byte. */
#define LOOP(count, length) .insn i 0x7b, 4, x0, count, 2 * length
#define LOAD_WORD(value) .insn i 0x0b, 2, value, 4(a1)
#define STORE_WORD(value) .insn s 0x2b, 2, value, 4(t0)
#define LOAD_BYTE(value) .insn i 0x0b, 0, value, 1(a1)
#define STORE_BYTE(value) .insn s 0x2b, 0, value, 1(t0)

    .text
    .balign 4
    .option norvc

    .globl memcpy
    .type memcpy, @function
memcpy:
    mv t0, a0
    srli t1, a2, 3
    beqz t1, 1f
    LOOP(t1, 4)
    LOAD_WORD(t2)
    LOAD_WORD(t3)
    STORE_WORD(t2)
    STORE_WORD(t3)
1:  andi t1, a2, 7
    beqz t1, 2f
    LOOP(t1, 2)
    LOAD_BYTE(t2)
    STORE_BYTE(t2)
2:  ret
    .size memcpy, . - memcpy

    .globl memset
    .type memset, @function
memset:
    mv t0, a0
    .insn r 0x57, 5, 0x00, a1, zero, a1 /* pv.add.sc.b: the byte in all four lanes */
    srli t1, a2, 3
    beqz t1, 1f
    LOOP(t1, 2)
    STORE_WORD(a1)
    STORE_WORD(a1)
1:  andi t1, a2, 7
    beqz t1, 2f
    LOOP(t1, 2)
    STORE_BYTE(a1)
    nop
2:  ret
    .size memset, . - memset
