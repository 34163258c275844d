/* The driver. On silicon, these functions would write the NPU's registers and wait for its interrupt.
 * Each paragraph is one helper, and generated code gets those that it mentions. */

#define SMELT_NPU_BASES 8

static int smelt_npu_powered;

static int smelt_npu_open(void)
{
    smelt_npu_powered = 1;
    return 0;
}

static void smelt_npu_close(void) { smelt_npu_powered = 0; }

/* Returns 0 once the stream has run to its end. */
static int smelt_npu_run(const uint8_t *stream, size_t bytes, const void *const *bases)
{
    smelt_npu_state npu = {stream, stream + bytes, bases};

    return smelt_npu_powered ? smelt_npu_execute(&npu) : -1;
}
