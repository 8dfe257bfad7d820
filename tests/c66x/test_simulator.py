"""What neither GCC's programs nor objdump show: strictness, timing, caches and the loop buffer."""

import re

import pytest
from harness import run
from toolchain import link

STOPPED = 125
DDR, L1D, L2 = 0x80000000, 0x00F00000, 0x00800000
STALLS = ("cross", "bank", "l1d", "l1p", "store", "ddr", "uncached")


def constant(register, value):
    side = 1 + (register[0] == "b")
    return f"mvkl .s{side} {value}, {register}; mvkh .s{side} {value}, {register}"


@pytest.fixture
def execute(tmp_path):
    """Runs assembly, with `;` between lines, as main(). The exit status is A4."""

    def execute(code, status=None):
        lines = f".text; .global main; main:; {code}; leave:; nop 9; bnop .s2 b3, 5"
        (tmp_path / "main.s").write_text(lines.replace(";", "\n") + "\n")
        link(tmp_path / "elf", tmp_path / "main.s")
        return run("c66x-run", "--profile", "--cycles", "10M", tmp_path / "elf", status=status)

    return execute


def counts(done, symbol):
    row = re.search(rf"^(.*)  {symbol}$", done.stdout, re.M)[1].split()
    return dict(zip(("cycles", "issue", *STALLS), map(int, row)))


# The assembler refuses some of these, so they are given as words.
@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (".word 0x10000d30", "0x10000d30 is no known instruction"),
        (".word 0x00000079, 0x00800078", "use the same unit"),
        ("add .l1x a1, b1, a2; || add .s1x a1, b2, a3", "need the same cross path"),
        ("ldw .d1t1 *a4, a1; || ldw .d2t1 *b15, a2", "need the same data path"),
        ("ldnw .d1t1 *a4, a1; || ldw .d2t2 *b15, b2", "one is unaligned"),
        ("mvk .l1 1, a1; || mvk .s1 2, a1", "two writes land on a1"),
        ("mpy .m1 a1, a1, a2; mvk .l1 1, a2", "two writes land on a2"),
        ("mvk .l1 1, a1; ldw .d2t2 *b15, b4; mpy32 .m2 b4, b4, b4", "two writes land on b4"),
        ("mvk .l1 1, a1; [a1] mvk .l1 1, a2; || [a1] mvk .s1 2, a2", "two writes land on a2"),
        ("mpydp .m1 a1:a0, a1:a0, a3:a2; mpy .m1 a5, a5, a5", "still busy"),
        ("b .s1 leave; || b .s2 leave", "two branches"),
        ("mvk .l1 0, a1; ldw .d1t1 *a1, a2", "reaches 0x00000000, where nothing answers"),
        (f"{constant('a1', L1D + 0x7000)}; stw .d1t1 a1, *a1", "reaches 0x00f07000"),
        (f"{constant('a1', DDR + 2)}; ldw .d1t1 *a1, a2", "misaligned address 0x80000002"),
        (f"{constant('a1', 'leave')}; stw .d1t1 a1, *a1", "writes over the code"),
        (f"{constant('b1', DDR)}; bnop .s2 b1, 5", "goes to 0x80000000, which is not code"),
        ("mvc .s2 b0, ilc; nop 2; sploop 1; spkernel", "reads ILC within four cycles"),
        ("mvc .s2 b0, ier", "is not simulated"),
        ("idle", "is not simulated"),
    ],
)
def test_the_core_stops_and_says_where(execute, code, reason):
    message = execute(code, STOPPED).stderr
    assert re.search(r"at 0x9500\w{4} \(main\+0x\w+\): ", message)
    assert reason in message


@pytest.mark.parametrize(
    ("start", "delay"),
    [
        ("mpy .m1 a1, a2, a5", 1),
        ("mpy32 .m1 a1, a2, a5", 3),
        ("ldw .d2t1 *b15, a5", 4),
        ("mpyi .m1 a1, a2, a5", 8),
    ],
)
def test_a_result_read_a_cycle_early_is_the_old_value(execute, start, delay):
    before = "mvk .l1 2, a1; mvk .l1 3, a2; mvk .l1 6, a5; stw .d2t1 a5, *b15; mvk .l1 7, a5"
    for wait, value in ((delay - 1, 7), (delay, 6)):
        execute(f"{before}; {start}; {'nop;' * wait} mv .l1 a5, a4", value)


def test_a_packet_reads_before_it_writes(execute):
    swap = "mvk .l1 1, a4; mvk .l1 4, a5; mv .l1 a4, a5; || mv .s1 a5, a4; sub .l1 a4, a5, a4"
    execute(swap, 3)
    store = "mv .l1x b15, a3; mvk .l2 5, b4; stw .d2t2 b4, *b15; mvk .l2 9, b4"
    execute(f"{store}; stw .d2t2 b4, *b15; || ldw .d1t1 *a3, a4", 5)


def test_a_circular_pointer_wraps(execute):
    amr = f"{constant('b4', 4 << 16 | 1 << 2)}; mvc .s2 b4, amr"  # A5, in blocks of 32 bytes
    step = f"{constant('a5', DDR + 28)}; ldw .d1t1 *a5++[2], a6; mvk .l2 0, b4; mvc .s2 b4, amr"
    execute(f"{amr}; {step}; mv .l1 a5, a4", 4)


@pytest.mark.parametrize("count", [0, 1, 2, 9])
@pytest.mark.parametrize(("kind", "interval", "more"), [("", 1, 0), ("d", 1, 4), ("d", 3, 2)])
def test_a_loop_runs_as_often_as_ilc_says(execute, count, kind, interval, more):
    before = f"mvk .l1 0, a4; mvk .l2 {count}, b4; mvc .s2 b4, ilc; nop 3"
    loop = f"sploop{kind} {interval}; mvk .l1 1, a5; nop 5; spkernel; || add .s1 a4, a5, a4"
    execute(f"{before}; {loop}", count + more)


def test_sploopw_ends_three_cycles_after_its_condition(execute):
    body = "spkernel; || [a1] add .l1 -1, a1, a1; || add .s1 1, a4, a4"
    execute(f"mvk .l1 0, a4; mvk .l1 5, a1; [a1] sploopw 1; {body}", 5 + 4)


def test_a_loop_is_reloaded_while_its_condition_holds(execute):
    before = (
        "mvk .l1 0, a4; mvk .l1 2, a1; mvk .s2 20, b4; mvc .s2 b4, rilc; mvc .s2 b4, ilc; nop 3"
    )
    inner = "[a1] sploop 1; nop 8; spkernel 0, 0; || add .s1 1, a4, a4"
    outer = "outer:; spmaskr; [a1] b .s2 outer; add .l1 -1, a1, a1; nop 4"
    execute(f"{before}; {inner}; {outer}", 3 * 20)


def load(*addresses, gap="nop 4"):
    setup = [constant(f"a{16 + i}", address) for i, address in enumerate(addresses)]
    loads = [f"ldw .d1t1 *a{16 + i}, a{i % 4}; {gap}" for i in range(len(addresses))]
    return "; ".join([*setup, "nop 9; measured:", *loads])


@pytest.mark.parametrize(
    ("code", "stalls"),
    [
        ("measured:; mvk .l2 1, b4; mv .l1x b4, a4", {"cross": 1}),
        ("measured:; mpy .m2 b4, b4, b4; nop; mv .l1x b4, a4", {}),
        (load(L1D, L1D + 64), {}),
        (load(L2, L2 + 4, L2 + 64), {"l1d": 2 * 11}),
        (load(L2, L2 + 64, gap=""), {"l1d": 11 + 7}),
        (load(DDR, DDR + 64), {"ddr": 180, "l1d": 13}),
        (load(DDR, DDR + 0x1000), {"ddr": 2 * 180}),
        (load(DDR, DDR + 128), {"ddr": 180 + 96 - 5}),
        (load(DDR, DDR + 128, gap="nop 9;" * 9), {"ddr": 180 + 20}),
        (load(0x70000000), {"uncached": 180}),
        *(
            (
                f"{constant('a5', L1D)}; {constant('b5', L1D + apart)}; measured:;"
                "ldw .d1t1 *a5, a6; || ldw .d2t2 *b5, b6",
                stalls,
            )
            for apart, stalls in ((32, {"bank": 1}), (4, {}))
        ),
        *(
            (f"{constant('a5', L2)}; measured:" + f"; stw .d1t1 a5, *a5++({step})" * 12, stalls)
            for step, stalls in ((16, {"store": 5}), (4, {}))
        ),
    ],
)
def test_stalls_cost_what_the_manual_says(execute, code, stalls):
    """It runs twice, so that the code is in L1P when its data are first reached."""
    skip = "mvk .l2 0, b0; again:"
    guarded = re.sub(r"(\|\| )?\b(ldw|stw)", r"\1[b0] \2", code)
    again = "after:; [!b0] b .s1 again; || mvk .l2 1, b0; nop 5"
    both = counts(execute(f"{skip}; {guarded}; {again}"), "measured")
    first = counts(execute(f"{skip}; {guarded}; after:"), "measured")
    second = {kind: both[kind] - first[kind] for kind in STALLS}
    assert {kind: cycles for kind, cycles in second.items() if cycles} == stalls
    assert first["l1p"] % 9 == 0


CACHES = """
#include "board/firmware/platform.h"
#include "tests/c66x/runtime/host.h"

/* With its attribute turned off, an address leads past the caches, as the host's do. */
#define ATTRIBUTE *(volatile uint32_t *)(0x01848000 + 4 * 0x80)
#define PAST_THE_CACHES(statement) ATTRIBUTE = 0, statement, ATTRIBUTE = 9

void cache_operate(uint32_t operation, const volatile void *address, uint32_t words);

int main(void)
{
    volatile uint32_t *line = (uint32_t *)0x80000000, *next = line + 32;
    uint32_t seen[6];
    *line = 1;
    PAST_THE_CACHES(seen[0] = *line);
    platform_cache_write_back(line, 4);
    PAST_THE_CACHES((seen[1] = *line, *line = 2, *next = 3));
    seen[2] = *line;
    cache_operate(0x01844018, line, 64);
    seen[3] = *next;
    seen[4] = *line;
    platform_cache_invalidate(line, 256);
    seen[5] = *next;
    printf("%u %u %u %u %u %u", seen[0], seen[1], seen[2], seen[3], seen[4], seen[5]);
    return 0;
}
"""


def test_each_cache_hides_a_write_until_its_own_operation(tmp_path):
    (tmp_path / "main.c").write_text(CACHES)
    seen = run("c66x-run", link(tmp_path / "elf", tmp_path / "main.c")).stdout.split()
    assert list(map(int, seen)) == [
        0,  # the store is still in L2
        1,  # it has been written back
        1,  # L2 does not know of the other's store
        0,  # nor does the prefetcher, though L2 was invalidated
        2,
        3,
    ]


COPIES = """
#include <string.h>

int main(void)
{
    static unsigned char from[64], to[64];
    for (int i = 0; i < 64; i++)
        from[i] = i + 1;
    for (int start = 0; start < 9; start++)
        for (int size = 0; size < 42; size++) {
            if (memset(to, 0x1ee, 64) != to || memcpy(to + start, from + 3, size) != to + start)
                return 1;
            memset(to + start + size, 0, size / 4);
            for (int i = -start; i < 64 - start; i++)
                if (to[start + i] != (i < 0 || i >= size + size / 4 ? 0xee : i < size ? i + 4 : 0))
                    return 2;
        }
    return 0;
}
"""


def test_the_firmwares_copies_at_every_alignment_and_size(tmp_path):
    (tmp_path / "main.c").write_text(COPIES)
    run("c66x-run", link(tmp_path / "elf", tmp_path / "main.c"))


def test_a_file_that_is_no_program_is_refused(tmp_path):
    (tmp_path / "main.c").write_text("int main(void) { return 0; }")
    whole = link(tmp_path / "elf", tmp_path / "main.c").read_bytes()
    for content, reason in ((b"", "no little-endian C6000"), (whole[:5000], "cut short")):
        (tmp_path / "bad").write_bytes(content)
        assert reason in run("c66x-run", tmp_path / "bad", status=STOPPED).stderr
