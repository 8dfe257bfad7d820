"""A board with TI's firmware, played by the mock that tests/ti_mock/mock.h describes."""

from harness import program


class TiMock:
    """Settings such as eves=1 become TI_MOCK_EVES=1. Give `flags` and `env` to the daemon."""

    def __init__(self, folder, **settings):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.flags = ["--backend", "ti-opencl", "--ti-library", program("libti-mock.so")]
        self.flags += ["--ti-reclaim", program("ti-mock-reclaim")]
        self.env = {f"TI_MOCK_{name.upper()}": str(value) for name, value in settings.items()}
        self.env["TI_MOCK_DIR"] = str(folder)

    def order_fault(self, core, fault):
        """Such as ("eve1", "process:hang")."""
        (self.folder / f"fault-{core}").symlink_to(fault)

    def workers(self):
        return [int(account.name.removeprefix("cmem-")) for account in self.folder.glob("cmem-*")]

    def check(self):
        """Once the daemon has stopped: every call was in order, and no CMEM is left taken."""
        violations = self.folder / "violations"
        assert not violations.exists(), violations.read_text()
        assert self.workers() == []
