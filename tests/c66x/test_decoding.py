"""The simulator's decoder against objdump's: every 16-bit word, and every 32-bit operation."""

import itertools
import random
import re
import struct

from harness import program
from toolchain import call, tool

HEADER = 0xEFE00000  # all seven words hold compact instructions
SECOND_REGISTER_SET = 1 << 19
C66X_ONLY = """cmatmpy cmpy32r1 dadd dadd2 dcrot270 ddotp4h dintsp dmax2 dmpy2 dmpysp dmv dmvd
    dotp4h dpackh2 dpackl2 dpacklh2 dsadd dshl dshr dsmpy2 dssub dsub mfence"""

# What objdump takes and the simulator refuses.
REFUSED = re.compile(
    r"""\b(ll|sl|cmtl)\ |                 # only some C64x+ chips have these
        \bmvc\ |                          # reserved bits, or the wrong side
        \ \.L.X\ -?\d+,[ab]\d+:|           # a cross path with nothing to carry
        \bsploopd?\ 1[56]|                 # the buffer holds 14 packets
        \b(add|sub)aw\ \.D1X?\ b15,\d+,b15  # the wrong side
    """,
    re.X,
)


def ours(path):
    with open(path, "rb") as code:
        lines = call(program("c66x-decode"), stdin=code, check=True).stdout.splitlines()
    return {int(at, 16): text for at, _, text in (line.split("\t") for line in lines)}


def objdumps(path):
    listing = call(tool("objdump"), "-Dz", "-b", "binary", "-m", "tic6x", "-EL", path, check=True)
    found = re.findall(r"^ *(\w+):\t\w+ *\t(?:\|\| )?(.*)$", listing.stdout, re.M)
    return {int(at, 16): "?" if "undefined" in text else text.strip() for at, text in found}


def normal(text):
    """One spelling for what has several."""
    text = re.sub(r"^(.*spkernel) .*", r"\1", text)
    text = re.sub(r"\bmv (\S+) ", r"or \1 0,", text)
    text = re.sub(r"\b(add|xor) (\S+) ([ab]\d+),(-?\d+),", r"\1 \2 \4,\3,", text)
    text = re.sub(r"\bbnop \.S1X", "bnop .S1", text)
    text = re.sub(r"\[(\d+)\]", lambda count: f"({int(count[1]) * 8})", text)
    return text


def differences(tmp_path, words):
    """(word, objdump's text, ours) wherever those differ, and how many agree on an instruction."""
    path = tmp_path / "code"
    code = struct.pack(f"<{len(words)}I", *words)
    path.write_bytes(code)
    theirs = objdumps(path)
    texts = [(at, normal(theirs[at]), normal(text)) for at, text in ours(path).items()]
    found = [(struct.unpack_from("<I", code + b"00", at)[0], a, b) for at, a, b in texts if a != b]
    return found, sum(a == b != "?" for _, a, b in texts)


def is_explained(theirs, ours):
    if theirs == "?":  # without its SPLOOP, objdump cannot print an SPKERNEL
        return re.sub(r"^\[.*?\] ", "", ours).split()[0] in [*C66X_ONLY.split(), "spkernel"]
    return ours == "?" and REFUSED.search(theirs)


def test_words(tmp_path):
    rng = random.Random(1)

    def register():
        return rng.choice([0, rng.randrange(32), rng.randrange(0, 32, 2), rng.randrange(0, 32, 4)])

    words = [
        rng.choice(tops) << 28 | register() << 23 | register() << 18 | src1 << 13 | operation << 1
        for operation, src1, tops in itertools.product(range(4096), range(32), ([0], range(1, 14)))
    ]
    words += [1 << 28 | register() << 23 | register() << 18 | low << 1 for low in range(1 << 15)]
    found, agreed = differences(tmp_path, words)
    assert [row for row in found if not is_explained(*row[1:])] == []
    assert agreed > 150_000


def compact_words(header):
    halves = [*range(1 << 16), *[0] * 12]
    pairs = [low | high << 16 for low, high in zip(halves[::2], halves[1::2])]
    return [word for at in range(0, len(pairs), 7) for word in (*pairs[at : at + 7], header)]


def test_compact_instructions(tmp_path):
    """With each data size, and between them with saturation, branches and both."""
    headers = [HEADER | size << 16 | size % 4 << 14 for size in range(8)]
    found, agreed = differences(tmp_path, [w for header in headers for w in compact_words(header)])
    assert [row for row in found if not is_explained(*row[1:])] == []
    assert agreed > 450_000


def test_compact_instructions_on_the_second_register_set(tmp_path):
    """objdump also adds 16 to a move's five-bit register and to a comparison's result."""

    def without_its_mistake(theirs, ours):
        pairs = zip(re.split(r"(\d+)", theirs), re.split(r"(\d+)", ours))
        changes = [int(a) - int(b) for a, b in pairs if a != b]
        return re.match(r"or |cmp", ours) and changes == [16]

    found, agreed = differences(tmp_path, compact_words(HEADER | SECOND_REGISTER_SET))
    unexplained = [row for row in found if not is_explained(*row[1:])]
    assert [row for row in unexplained if not without_its_mistake(*row[1:])] == []
    assert agreed > 45_000
