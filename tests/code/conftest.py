import pytest

from memtool import Vault

PAY = '''import ledger

TIMEOUT = 30


def charge(card, amount):
    """Take money from a card."""
    if amount <= 0:
        raise ValueError("nothing to charge")
    receipt = ledger.debit(card, amount, timeout=TIMEOUT)
    return receipt.number


def refund(receipt):
    ledger.credit(receipt.card, receipt.amount)
    return True
'''
CHARGE = "".join(PAY.splitlines(keepends=True)[5:11])


class Repository:
    def __init__(self, top, git):
        self.top = top
        self.git = lambda *arguments: git(*arguments, cwd=top)
        top.mkdir()
        self.git("init", "-q")
        self.git("remote", "add", "origin", f"https://example.com/us/{top.name}.git")

    def write(self, path, text):
        (self.top / path).parent.mkdir(parents=True, exist_ok=True)
        (self.top / path).write_bytes(text.encode() if isinstance(text, str) else text)

    def commit(self, *options):
        self.git("add", "-A")
        self.git("commit", "-qm", "Work", *options)


@pytest.fixture
def repo(tmp_path, git):
    made = Repository(tmp_path.resolve() / "shop", git)
    made.write("src/pay.py", PAY)
    made.commit()
    return made


@pytest.fixture
def shop(vault, repo, notices):
    """The vault, as it is used from inside the repository."""
    return Vault(vault.path, cwd=repo.top, reporter=notices)
