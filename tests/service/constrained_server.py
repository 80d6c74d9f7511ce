"""`melserve` with low limits on open files and short timeouts. It gets SIGHUP as torch loads."""

import os
import resource
import signal
import sys

from melserve.service import cli, limits


def send_sighup_on_torch_import(event, arguments):
    if event == "import" and arguments[0] == "torch":
        os.kill(os.getpid(), signal.SIGHUP)


resource.setrlimit(resource.RLIMIT_NOFILE, (256, 512))
limits.HEADER_TIMEOUT_SECONDS = 4
limits.STALL_SECONDS = 2
sys.addaudithook(send_sighup_on_torch_import)
sys.exit(cli.main(sys.argv[1:]))
