"""A running guest: a shell in it, its kernel's log, and a way to the daemon's port."""

import os
import re
import select
import socket
import subprocess
import time

from harness import BUILD

KERNEL_TROUBLE = re.compile(r"\bBUG\b|WARNING:|Oops|Kernel panic|Unable to handle|blocked for more")
KERNEL_ARGUMENTS = "console=ttyAMA0 panic=-1 loglevel=5 cryptomgr.notests random.trust_bootloader=1"
SYSTEMD_ARGUMENTS = "systemd.unit=basic.target systemd.show_status=0"
COMMAND_SECONDS = 900  # the selftest takes minutes on a busy machine
LIFETIME_SECONDS = 1800


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Guest:
    def __init__(self, command, console_path):
        self.console_path = console_path
        self.folder = console_path.parent
        self.unread = b""
        port = free_port()
        self.url = f"tcp://127.0.0.1:{port}"
        words = ["timeout", "--foreground", LIFETIME_SECONDS, *command]
        words += ["-serial", f"file:{console_path}"]
        words += ["-append", f"{KERNEL_ARGUMENTS} {SYSTEMD_ARGUMENTS}"]
        network = f"user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:5729"
        for number, firmware in enumerate(sorted(BUILD.glob("firmware/*.elf")), 1):
            core = f"{self.folder}/dsp-core {number} {self.folder} {firmware}"
            network += f",guestfwd=tcp:10.0.2.100:{number}-cmd:{core}"
        words += ["-netdev", network]
        words += ["-device", "virtio-net-device,netdev=net", "-device", "virtio-serial-device"]
        words += ["-chardev", "stdio,id=shell", "-device", "virtconsole,chardev=shell"]
        self.process = subprocess.Popen(
            [str(word) for word in words], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate()
        (self.folder / "ram").unlink(missing_ok=True)

    def order_fault(self, index, fault):
        """For the next frame of the DSP with that id; dsp_core.c has the faults."""
        (self.folder / f"fault-dsp{index + 1}").symlink_to(fault)

    @property
    def console(self):
        return self.console_path.read_text(errors="replace")

    def read_until(self, pattern):
        deadline = time.monotonic() + COMMAND_SECONDS
        while not (found := re.search(pattern, self.unread)):
            left = max(deadline - time.monotonic(), 0)
            ready = select.select([self.process.stdout], [], [], left)[0]
            more = ready and os.read(self.process.stdout.fileno(), 65536)
            assert more, f"the guest went silent after {self.unread!r}:\n{self.console[-6000:]}"
            self.unread += more
        before, self.unread = self.unread[: found.start()], self.unread[found.end() :]
        return before.decode(errors="replace"), found

    def wait_for_boot(self):
        self.read_until(rb"shell ready\n")
        self.run("until [ -S /run/systemd/private ]; do sleep 0.2; done")

    def run(self, command, status=0):
        """A shell command's output. Checks its exit status, unless that is None."""
        self.process.stdin.write(f"({command}) </dev/null; echo '<exit' $?'>'\n".encode())
        output, found = self.read_until(rb"<exit (\d+)>\n")
        assert status in (None, int(found[1])), f"'{command}' exited with {found[1]}:\n{output}"
        return output

    def check_kernel(self):
        assert not KERNEL_TROUBLE.search(self.console), self.console[-8000:]
