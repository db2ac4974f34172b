"""A user's file of kernels. They are tiny, so bundles of them take no time."""

from kemgen.dsl import U8, U64, In, InOut, Out, declassify, kernel, loop, word


@kernel(total=Out(U64, 3), a=In(U64, 3), b=In(U64, 3, public=True))
def add(total, a, b):
    """Sums of 64-bit words."""
    for i in loop(3):
        total[i] = a[i] + b[i]


@kernel(copy=Out(U8), count=InOut(U8), x=In(U8))
def odd(copy, count, x):
    copy[0] = x[0]
    count[0] += 1
    return declassify(x[0], "parity is public")


@kernel(register=Out(U8), workspace=In(U8))
def double(register, workspace):
    """Its names are C's, and its text tries to be: */ #error escaped /* ??/
    and *\\
    / #error spliced
    """
    register[0] = workspace[0] + workspace[0]


@kernel(X=Out(U8), x=In(U8))
def same_macro(X, x):
    X[0] = x[0]


def complement(machine):
    vector, count = word(machine.vector_bits), 1024 // machine.vector_bits

    @kernel(x=InOut(vector, count))
    def flip(x):
        for i in loop(count):
            x[i] = ~x[i]

    return flip


def one_vector(machine):
    """Its argument's size depends on the target."""

    @kernel(x=InOut(word(machine.vector_bits)))
    def flip(x):
        x[0] = ~x[0]

    return flip


target = add
not_a_kernel = 7
