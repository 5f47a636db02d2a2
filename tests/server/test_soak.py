import subprocess
import sys
from pathlib import Path


def test_a_short_soak_finds_no_fault():
    root = Path(__file__).resolve().parents[2]
    done = subprocess.run([sys.executable, "-m", "bench.soak", "8"], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "| wrong answers or failed valid calls | 0 |" in done.stdout
