/* A libFuzzer harness for a KEM bundle with the prefix `tested`.

   An input is a byte that picks the ciphertext, the public key or the secret key, a byte that picks
   how to damage it, a 32-bit offset, and the bytes to damage it with. Starting from a valid object
   lets short inputs reach past the checks of long keys. Every target that this CPU runs gets the
   same call, and must give the same answer, except to a secret key: its fields may be redundant,
   and targets differ in which they read. On each target, a prepared key and a batch, whose count
   the offset picks, must agree with the single calls. */
#define _DEFAULT_SOURCE
#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "tested.h"

#define CHECK(truth) ((truth) ? (void)0 : (fprintf(stderr, "failed: %s\n", #truth), abort()))

enum { CT, PK, SK, OBJECTS };
enum { FLIP, OVERWRITE, REPEAT, DAMAGES };
enum { HEADER = 6, PAGE = 1 << 16, MOST = 9 /* items in a batch */ };

static const char *const targets[] = {"portable", "avx512", "avx2-gfni", "avx2", "neon"};
static const size_t sizes[] = {TESTED_CIPHERTEXTBYTES, TESTED_PUBLICKEYBYTES, TESTED_SECRETKEYBYTES};
static const uint8_t seed[TESTED_KEYPAIR_SEEDBYTES], coins[TESTED_ENC_SEEDBYTES] = {1};
static uint8_t *valid[OBJECTS], *damaged[OBJECTS], *ct, *ss, *enc_workspace, *dec_workspace;
static uint8_t *public_key, *secret_key, *cts, *secrets, *enc_batch_workspace, *dec_batch_workspace;
static uint8_t valid_ss[TESTED_BYTES];

struct answer {
    int status;
    uint8_t outputs[TESTED_BYTES + TESTED_CIPHERTEXTBYTES];
};

/* The sanitizers do not see into assembly, so each buffer also ends at an inaccessible page. */
static uint8_t *guarded(size_t size)
{
    size_t span = (size / PAGE + 2) * PAGE;
    uint8_t *map = mmap(0, span + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(map != MAP_FAILED && mprotect(map + PAGE, span, PROT_READ | PROT_WRITE) == 0);
    ASAN_POISON_MEMORY_REGION(map + PAGE, span - size);
    return map + PAGE + span - size;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    for (int i = 0; i < OBJECTS; i++) {
        valid[i] = guarded(sizes[i]);
        damaged[i] = guarded(sizes[i]);
    }
    ct = guarded(TESTED_CIPHERTEXTBYTES);
    ss = guarded(TESTED_BYTES);
    enc_workspace = guarded(TESTED_ENC_WORKSPACEBYTES);
    dec_workspace = guarded(TESTED_DEC_WORKSPACEBYTES);
    public_key = guarded(TESTED_PREPARED_PUBLICKEYBYTES);
    secret_key = guarded(TESTED_PREPARED_SECRETKEYBYTES);
    cts = guarded(MOST * TESTED_CIPHERTEXTBYTES);
    secrets = guarded(MOST * TESTED_BYTES);
    enc_batch_workspace = guarded(TESTED_ENC_BATCH_WORKSPACEBYTES);
    dec_batch_workspace = guarded(TESTED_DEC_BATCH_WORKSPACEBYTES);
    CHECK(tested_keypair_seeded(valid[PK], valid[SK], seed, NULL) == 0);
    CHECK(tested_enc_seeded(valid[CT], valid_ss, valid[PK], coins, NULL) == 0);
    return 0;
}

static void damage(int object, int how, size_t offset, const uint8_t *data, size_t length)
{
    size_t size = sizes[object];

    memcpy(damaged[object], valid[object], size);
    for (size_t i = 0; i < (how == REPEAT ? size : length); i++) {
        uint8_t *byte = &damaged[object][(offset + i) % size];
        *byte = (how == FLIP ? *byte : 0) ^ data[i % length];
    }
}

static void ask(struct answer *answer, int object)
{
    static const struct answer cleared;

    *answer = cleared;
    memset(ss, 0xa5, TESTED_BYTES);
    if (object == PK) {
        memset(ct, 0xa5, TESTED_CIPHERTEXTBYTES);
        answer->status = tested_enc_seeded(ct, ss, damaged[PK], coins, enc_workspace);
        memcpy(answer->outputs + TESTED_BYTES, ct, TESTED_CIPHERTEXTBYTES);
    } else {
        answer->status = tested_dec_ex(ss, (object == CT ? damaged : valid)[CT],
                                       (object == SK ? damaged : valid)[SK], dec_workspace);
    }
    memcpy(answer->outputs, ss, TESTED_BYTES);
    if (answer->status != 0) {
#ifdef TESTED_ERROR_DECODING
        CHECK(object != PK && answer->status == TESTED_ERROR_DECODING);
#else
        CHECK(answer->status == TESTED_ERROR_ENCODING);
#endif
        CHECK(memcmp(answer->outputs, cleared.outputs, sizeof cleared.outputs) == 0);
    }
}

static int draw(void *state, uint8_t *out, size_t length)
{
    while (length--)
        *out++ = (uint8_t)(rand_r(state) >> 8);
    return 0;
}

/* The last items of an array, so that a batch of any count ends at the inaccessible page. */
static uint8_t *last(uint8_t *items, size_t count, size_t size)
{
    return items + (MOST - count) * size;
}

static void encapsulate_batch(const struct answer *single, size_t count, unsigned state)
{
    uint8_t *batch_ct = last(cts, count, sizes[CT]), *batch_ss = last(secrets, count, TESTED_BYTES);
    unsigned again = state;

    CHECK(tested_prepare_public_key(public_key, damaged[PK], NULL) == single->status);
    int status = tested_enc_batch(batch_ct, batch_ss, count, public_key, draw, &state,
                                  enc_batch_workspace);
    CHECK(status == (single->status ? TESTED_ERROR_PREPARED : 0));
    for (size_t i = 0; i < count; i++) { /* where they fail, both give zeros */
        CHECK(tested_enc_ex(ct, ss, damaged[PK], draw, &again, enc_workspace) == single->status);
        CHECK(memcmp(ct, batch_ct + i * sizes[CT], sizes[CT]) == 0);
        CHECK(memcmp(ss, batch_ss + i * TESTED_BYTES, TESTED_BYTES) == 0);
    }
}

/* A damaged ciphertext is item `odd` among valid ones. A damaged key meets only valid ones. */
static void decapsulate_batch(const struct answer *single, int object, size_t count, size_t odd)
{
    uint8_t *batch_ct = last(cts, count, sizes[CT]), *batch_ss = last(secrets, count, TESTED_BYTES);
    int statuses[MOST];

    for (size_t i = 0; i < count; i++)
        memcpy(batch_ct + i * sizes[CT], valid[CT], sizes[CT]);
    if (object == CT)
        memcpy(batch_ct + odd * sizes[CT], damaged[CT], sizes[CT]);
    CHECK(tested_prepare_secret_key(secret_key, (object == SK ? damaged : valid)[SK], NULL) == 0);
    int status = tested_dec_batch(batch_ss, statuses, batch_ct, count, secret_key,
                                  dec_batch_workspace);
    CHECK(status == single->status);
    for (size_t i = 0; i < count; i++) {
        int touched = object == SK || i == odd;
        const uint8_t *expected = touched ? single->outputs : valid_ss;

        CHECK(statuses[i] == (touched ? single->status : 0));
        CHECK(memcmp(batch_ss + i * TESTED_BYTES, expected, TESTED_BYTES) == 0);
    }
}

/* A batch of one is the prepared call. */
static void ask_batch(const struct answer *single, int object, size_t count, uint32_t offset)
{
    memset(cts, 0xa5, MOST * sizes[CT]);
    memset(secrets, 0xa5, MOST * TESTED_BYTES);
    if (object == PK)
        encapsulate_batch(single, count, offset);
    else
        decapsulate_batch(single, object, count, offset / MOST % count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length)
{
    static struct answer first, other;
    uint32_t offset;

    if (length <= HEADER)
        return -1;
    int object = data[0] % OBJECTS;
    memcpy(&offset, data + 2, sizeof offset);
    damage(object, data[1] % DAMAGES, offset, data + HEADER, length - HEADER);

    CHECK(tested_use_target(targets[0]) == 0);
    ask(&first, object);
    ask_batch(&first, object, 1, offset); /* its batches are loops, and slow under the sanitizers */
    for (size_t i = 1; i < sizeof targets / sizeof *targets; i++)
        if (tested_use_target(targets[i]) == 0) {
            ask(&other, object);
            ask_batch(&other, object, 1 + offset % MOST, offset);
            CHECK(first.status == other.status);
            CHECK(object == SK || memcmp(first.outputs, other.outputs, sizeof first.outputs) == 0);
        }
    return 0;
}
