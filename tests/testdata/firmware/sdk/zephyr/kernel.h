/* Stands in for the little of Zephyr that the sample uses. */
#include <stdio.h>

#define printk printf
#define k_cycle_get_32() 0u
#define k_cyc_to_us_near32(cycles) (cycles)
