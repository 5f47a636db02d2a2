import subprocess
import sys

SCRIPT = """
import logging
from grpc._cython.cygrpc import ExecuteBatchError
from kdstore_server import logs

logs.configure("plain")
for error in (ExecuteBatchError("the caller has gone"), ValueError("a real fault")):
    logging.getLogger("grpc._cython.cygrpc").error("%s", error, exc_info=error)
"""


def test_a_write_to_a_caller_that_has_gone_is_no_error():
    log = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True).stderr
    assert "a real fault" in log
    assert "has gone" not in log
