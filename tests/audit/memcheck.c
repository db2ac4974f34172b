/* Exchanges a key under Memcheck. Secrets are undefined, so Memcheck reports any branch or
   address that depends on one. declassified.h, which the test writes, wraps the kernels whose
   results the manifest lists as declassified. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <valgrind/memcheck.h>

#include "tested.h"

#define REQUIRE(condition) ((condition) || (fputs("not " #condition "\n", stderr), exit(1), 0))

/* Only the lowest bit is declassified: the others must be defined already. */
#define DECLASSIFY(symbol, parameters, arguments)                                                 \
    int __real_##symbol parameters;                                                               \
    int __wrap_##symbol parameters                                                                \
    {                                                                                             \
        int result = __real_##symbol arguments, undefined;                                        \
        (void)VALGRIND_GET_VBITS(&result, &undefined, sizeof result);                             \
        undefined &= ~1;                                                                          \
        (void)VALGRIND_SET_VBITS(&result, &undefined, sizeof result);                             \
        return result;                                                                            \
    }
#include "declassified.h"

static uint8_t pk[TESTED_PUBLICKEYBYTES], sk[TESTED_SECRETKEYBYTES], ct[TESTED_CIPHERTEXTBYTES];
static uint8_t sent[TESTED_BYTES], received[TESTED_BYTES], rejected[TESTED_BYTES];

static int secret_random(void *context, uint8_t *out, size_t length)
{
    (void)context;
    for (size_t i = 0; i < length; i++)
        out[i] = (uint8_t)(rand() >> 8);
    VALGRIND_MAKE_MEM_UNDEFINED(out, length);
    return 0;
}

/* If secrecy had not reached the output, a silent Memcheck would mean nothing. */
static void publish(uint8_t *data, size_t length)
{
    uint8_t undefined = 0;

    REQUIRE(VALGRIND_GET_VBITS(data, &undefined, 1) == 1 && undefined);
    VALGRIND_MAKE_MEM_DEFINED(data, length);
}

#ifdef TESTED_ERROR_DECODING
enum { REJECTED = TESTED_ERROR_DECODING };
#else
enum { REJECTED = 0 };
#endif

static void decapsulate(uint8_t *ss, int status)
{
    REQUIRE(tested_dec(ss, ct, sk) == status);
    if (status == 0)
        publish(ss, TESTED_BYTES);
}

/* BATCH, which the test defines, is enough for every operation to take a group. */
static void serve(void)
{
    static uint8_t public_key[TESTED_PREPARED_PUBLICKEYBYTES], cts[BATCH][sizeof ct];
    static uint8_t secret_key[TESTED_PREPARED_SECRETKEYBYTES], secrets[2][BATCH][sizeof sent];
    static uint8_t pks[2][sizeof pk], sks[2][sizeof sk];
    int status[BATCH];

    REQUIRE(tested_prepare_public_key(public_key, pk, NULL) == 0);
    REQUIRE(tested_prepare_secret_key(secret_key, sk, NULL) == 0);
    REQUIRE(tested_dec_prepared(received, ct, secret_key, NULL) == 0);
    publish(received, sizeof received);
    REQUIRE(tested_enc_prepared(ct, sent, public_key, secret_random, NULL, NULL) == 0);
    publish(sent, sizeof sent);

    REQUIRE(tested_enc_batch(*cts, *secrets[0], BATCH, public_key, secret_random, NULL, NULL) == 0);
    publish(*cts, sizeof cts);
    cts[0][0] ^= 1;
    REQUIRE(tested_dec_batch(*secrets[1], status, *cts, BATCH, secret_key, NULL) == REJECTED);
    for (int i = 0; i < BATCH; i++) {
        publish(secrets[0][i], sizeof sent);
        REQUIRE(status[i] == (i > 0 ? 0 : REJECTED));
        if (status[i] == 0)
            publish(secrets[1][i], sizeof sent);
        REQUIRE((memcmp(secrets[0][i], secrets[1][i], sizeof sent) == 0) == (i > 0));
    }
    tested_wipe_prepared_secret_key(secret_key);

    REQUIRE(tested_keypair_batch(*pks, *sks, 2, secret_random, NULL, NULL) == 0);
    publish(pks[1], sizeof pk);
}

#ifdef TESTED_KEYPAIR_BLOCKS_WORKSPACEBYTES
static int take_block(void *context, const uint8_t *block, size_t offset, size_t length)
{
    (void)context;
    memcpy(pk + offset, block, length);
    publish(pk + offset, length);
    return 0;
}
#endif

int main(void)
{
    uint8_t seed[TESTED_KEYPAIR_SEEDBYTES + TESTED_ENC_SEEDBYTES];

    secret_random(NULL, seed, sizeof seed);
    REQUIRE(tested_keypair_seeded(pk, sk, seed, NULL) == 0);
    publish(pk, sizeof pk);
    REQUIRE(tested_enc_seeded(ct, sent, pk, seed + TESTED_KEYPAIR_SEEDBYTES, NULL) == 0);
    publish(sent, sizeof sent);

    REQUIRE(tested_keypair_ex(pk, sk, secret_random, NULL, NULL) == 0);
    publish(pk, sizeof pk);
#ifdef TESTED_ENC_STREAM_WORKSPACEBYTES
    uint8_t state[TESTED_ENC_STREAM_WORKSPACEBYTES]; /* undefined, as a workspace may be */

    REQUIRE(tested_enc_begin(state, secret_random, NULL) == 0);
    REQUIRE(tested_enc_feed(state, pk, 1) == 0);
    REQUIRE(tested_enc_feed(state, pk + 1, sizeof pk - 1) == 0);
    REQUIRE(tested_enc_finish(ct, sent, state) == 0);
#endif
    REQUIRE(tested_enc_ex(ct, sent, pk, secret_random, NULL, NULL) == 0);
    publish(ct, sizeof ct);
    publish(sent, sizeof sent);

    VALGRIND_MAKE_MEM_UNDEFINED(sk, sizeof sk);
    decapsulate(received, 0);
    ct[0] ^= 1;
    decapsulate(rejected, REJECTED);
    REQUIRE(memcmp(sent, received, sizeof sent) == 0);
    REQUIRE(memcmp(sent, rejected, sizeof sent) != 0);
    ct[0] ^= 1;
    serve();
#ifdef TESTED_KEYPAIR_BLOCKS_WORKSPACEBYTES
    REQUIRE(tested_keypair_blocks(sk, take_block, NULL, secret_random, NULL, NULL) == 0);
#endif
    return 0;
}
