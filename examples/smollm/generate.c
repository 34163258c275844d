/* Answers a question with a decoder that Smelt has compiled, always taking the likeliest token. */
#define _POSIX_C_SOURCE 200809L

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "net.h"
#include "tokenizer.h"

static const char usage[] =
    "usage: generate [-n TOKENS] [-r] [-i] [-p] TOKENIZER TEXT\n"
    "  -n  stop after this many tokens (default: at the end of the answer)\n"
    "  -r  continue the text as it is, instead of asking it as a question\n"
    "  -i  print the numbers of the tokens: a line for the prompt, and a line for the rest\n"
    "  -p  only print the perplexity of the text";

static const char question[] =
    "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face<|im_end|>\n"
    "<|im_start|>user\n%s<|im_end|>\n<|im_start|>assistant\n";

static const char full[] = "the cache is full; compile with a greater --dim past_sequence_length";

static _Alignas(NET_ARENA_ALIGN) unsigned char arena[NET_ARENA_BYTES];

static _Noreturn void fail(const char *subject, const char *reason)
{
    fprintf(stderr, "%s%s\n", subject, reason);
    exit(1);
}

static void *allocate(size_t bytes)
{
    void *memory = malloc(bytes);
    if (!memory) fail("", "out of memory");
    return memory;
}

static struct tokenizer load_tokenizer(const char *path)
{
    struct tokenizer tokenizer;
    FILE *file = fopen(path, "rb");
    const long bytes = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    if (bytes < 0 || fseek(file, 0, SEEK_SET) != 0) fail(path, " cannot be read");
    int32_t *content = allocate((size_t)bytes + 1);
    if (!tokenizer_open(&tokenizer, content, fread(content, 1, (size_t)bytes, file)) ||
        tokenizer.token_count > NET_OUTPUT_LOGITS_ELEMENTS) {
        fail(path, " is not the tokenizer.bin that export.py wrote for this model");
    }
    fclose(file);
    return tokenizer;
}

/* Shows the model a token, and returns the likeliest one to follow, or -1 if the cache is full. */
static int32_t step(int32_t token, int32_t vocabulary)
{
    *net_input_input_ids(arena) = token;
    int64_t *mask = net_input_attention_mask(arena);
    for (int i = 0; i < NET_INPUT_ATTENTION_MASK_ELEMENTS; i++) mask[i] = 1;
#ifdef NET_INPUT_POSITION_IDS_INDEX
    *net_input_position_ids(arena) = *net_input_cache_length(arena);
#endif
    const int status = net_run(arena);
    if (status == NET_ERROR_LIMIT) return -1;
    if (status != 0) fail("", "the model returned an error");

    const float *logits = net_output_logits(arena);
    int32_t best = 0;
    for (int32_t i = 1; i < vocabulary; i++) {
        if (logits[i] > logits[best]) best = i;
    }
    return best;
}

/* Shows the model the first of some tokens in chunks, if it was compiled with --prefill, and returns how many. */
static size_t prefill(const int32_t *tokens, size_t count)
{
    size_t done = 0;
#ifdef NET_PREFILL_INPUT_INPUT_IDS_ELEMENTS
    const size_t chunk = NET_PREFILL_INPUT_INPUT_IDS_ELEMENTS;
    while (count - done > chunk / 4) { /* Fewer are quicker one by one. */
        const size_t taken = count - done < chunk ? count - done : chunk;
        const int64_t before = *net_input_cache_length(arena);
        int64_t *ids = net_prefill_input_input_ids(arena), *mask = net_prefill_input_attention_mask(arena);
        for (size_t i = 0; i < chunk; i++) ids[i] = i < taken ? tokens[done + i] : 0;
        for (int i = 0; i < NET_PREFILL_INPUT_ATTENTION_MASK_ELEMENTS; i++) mask[i] = 1;
#ifdef NET_PREFILL_INPUT_POSITION_IDS_INDEX
        for (size_t i = 0; i < chunk; i++) net_prefill_input_position_ids(arena)[i] = before + (int64_t)i;
#endif
        const int status = net_prefill_run(arena);
        if (status != 0 && status != NET_ERROR_LIMIT) fail("", "the model returned an error");
        /* No token sees those after it, so the padding is simply rolled back. */
        *net_input_cache_length(arena) = before + (status == 0 ? (int64_t)taken : 0);
        if (status != 0) break;
        done += taken;
    }
#else
    (void)tokens, (void)count;
#endif
    return done;
}

/* The natural logarithm of the chance that the last run gave a token. */
static double log_chance(int32_t token, int32_t likeliest, int32_t vocabulary)
{
    const float *logits = net_output_logits(arena);
    double sum = 0;
    for (int32_t i = 0; i < vocabulary; i++) sum += expf(logits[i] - logits[likeliest]);
    return logits[token] - logits[likeliest] - log(sum);
}

static void print_perplexity(const int32_t *tokens, size_t count, int32_t vocabulary)
{
    if (count < 2) fail("", "the text is too short");
    double sum = 0;
    for (size_t i = 1; i < count; i++) {
        const int32_t likeliest = step(tokens[i - 1], vocabulary);
        if (likeliest < 0) fail("", full);
        sum += log_chance(tokens[i], likeliest, vocabulary);
    }
    printf("%.2f over %zu tokens\n", exp(-sum / (double)(count - 1)), count - 1);
}

static double milliseconds(void) { return 1e3 * (double)clock() / CLOCKS_PER_SEC; }

int main(int argc, char **argv)
{
    long most = -1;
    int raw = 0, numbers = 0, scores = 0;
    for (int option; (option = getopt(argc, argv, "n:rip")) != -1;) {
        char *rest = "";
        if (option == 'n') most = strtol(optarg, &rest, 10);
        raw |= option == 'r' || option == 'p', numbers |= option == 'i', scores |= option == 'p';
        if (option == '?' || *rest || (option == 'n' && most < 0)) fail("", usage);
    }
    if (argc - optind != 2) fail("", usage);
    const struct tokenizer tokenizer = load_tokenizer(argv[optind]);

    const size_t room = sizeof question + strlen(argv[optind + 1]);
    char *text = allocate(room);
    int32_t *prompt = allocate(room * sizeof *prompt);
    snprintf(text, room, raw ? "%s" : question, argv[optind + 1]);
    const size_t prompt_length = tokenizer_encode(&tokenizer, text, strlen(text), prompt);
    if (prompt_length == 0) fail("", "the text is empty");
    for (size_t i = 0; numbers && i < prompt_length; i++) printf("%d%c", prompt[i], i + 1 < prompt_length ? ' ' : '\n');

    net_reset(arena);
    if (scores) print_perplexity(prompt, prompt_length, tokenizer.token_count);
    if (scores || most == 0) return 0;

    int32_t next = 0;
    const double asked = milliseconds();
    for (size_t i = prefill(prompt, prompt_length - 1); next >= 0 && i < prompt_length; i++) {
        next = step(prompt[i], tokenizer.token_count);
    }

    long count = 0;
    const double start = milliseconds();
    for (; next >= 0 && count != most && (numbers || !tokenizer_is_special(&tokenizer, next)); count++) {
        size_t bytes;
        const char *piece = tokenizer_text(&tokenizer, next, &bytes);
        if (numbers) printf("%d ", next);
        else fwrite(piece, 1, bytes, stdout);
        fflush(stdout);
        next = step(next, tokenizer.token_count);
    }
    printf("\n");
    fflush(stdout);
    const double spent = milliseconds() - start;
    if (count > 0) fprintf(stderr, "%.2f ms of processor time for each of %ld tokens\n", spent / (double)count, count);
    fprintf(stderr, "%.2f ms for the prompt's %zu tokens\n", start - asked, prompt_length);
    if (next < 0 && count != most) fail("", full);
    return 0;
}
