#ifdef __APPLE__
#define net_weights _net_weights
    .const
#else
    .section .note.GNU-stack, "", %progbits
    .section .rodata
#endif
    .globl net_weights
net_weights:
    .incbin "weights.bin"
