"""Exchange a key from Python, at any parameters. The first run of a SPEC builds it.

python examples/key_exchange.py mceliece:m=13,n=8192,t=64
"""

import secrets
import sys

import kemgen

kem = kemgen.load(sys.argv[1] if len(sys.argv) > 1 else "bike-l1")
print(kem, kem.sizes, kem.manifest["notice"], sep="\n")

seed = secrets.token_bytes(kem.manifest["seeds"]["keypair"])  # store this, and not the keys
pk, _ = kem.keypair(seed=seed)
ct, sent = kem.encapsulate(pk)

_, sk = kem.keypair(seed=seed)
print("The secrets", "agree." if kem.decapsulate(ct, sk) == sent else "differ.")
