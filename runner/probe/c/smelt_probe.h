/* What a model calls when it is built to be watched. */
#ifndef SMELT_PROBE_H
#define SMELT_PROBE_H

#ifdef __cplusplus
extern "C" {
#endif

/* Sends `count` further integers, and then so many elements of so many bits. */
void smelt_probe_trace(const void *data, int elements, int bits, int count, ...);

/* Charges what follows to an account. */
void smelt_probe_charge(int account);

/* Sends the accounts and clears them. */
void smelt_probe_settle(void);

#ifdef __cplusplus
}
#endif

#endif
