#include <stdio.h>
#include <string.h>

#include "kem.h"

int main(void)
{
    static uint8_t pk[KEM_PUBLICKEYBYTES], sk[KEM_SECRETKEYBYTES], ct[KEM_CIPHERTEXTBYTES];
    uint8_t sent[KEM_BYTES], received[KEM_BYTES];

    if (kem_keypair(pk, sk) || kem_enc(ct, sent, pk) || kem_dec(received, ct, sk)
        || memcmp(sent, received, sizeof sent)) {
        fputs("The exchange failed.\n", stderr);
        return 1;
    }
    printf("The secrets agree on %s, with a public key of %zu bytes.\n", kem_target(), sizeof pk);
    return 0;
}
