"""Runs a page's commands as a reader would, in one folder.

A server gets a free port on loopback. Docker, kubectl, pip and Ray are not started: their commands
are checked against the files that they name, and a container's server runs as a process.
"""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from argparse import ArgumentParser
from contextlib import ExitStack
from pathlib import Path

from tests.manual import ROOT, page, pointed_at
from tests.servers import ServerProcess

SHORT_TRAINING = ["--steps", "2", "--transcriber", "openai/whisper-tiny"]


def _container_options():
    parser = ArgumentParser(exit_on_error=False)
    for switch in ("-d", "--read-only"):
        parser.add_argument(switch, action="store_true")
    for option in ("-p", "-v", "-e", "--env-file", "--gpus", "--tmpfs"):
        parser.add_argument(option, action="append", default=[])
    parser.add_argument("image")
    parser.add_argument("command", nargs="...")
    return parser


class Terminal(ExitStack):
    def __init__(self, folder, default_server):
        super().__init__()
        self.folder, self.server, self._default_server = folder, default_server, default_server
        self._images = set()
        (folder / ".curlrc").write_text("fail\nnoproxy = *\n")
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self._environment = os.environ | {"PATH": path, "CURL_HOME": str(folder)}

    def run(self, block):
        """A command goes on over a backslash, and inside quotes or a here-document."""
        command = ""
        for line in block.splitlines(keepends=True):
            command += line
            parsed = subprocess.run(["bash", "-n"], input=command, text=True, capture_output=True)
            if not (line.endswith("\\\n") or parsed.stderr):
                self._run_command(command)
                command = ""
        assert not command

    def _shell(self, command):
        ended = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", pointed_at(command, self.server.url)],
            cwd=self.folder,
            env=self._environment,
            capture_output=True,
            timeout=600,
        )
        assert ended.returncode == 0, (command, ended.stderr.decode()[-2000:])

    def _run_command(self, command):
        joined = command.replace("\\\n", " ").replace("$PWD", str(self.folder))
        match shlex.split(joined.partition("\n")[0], comments=True) if "<<" not in joined else []:
            case ["make", "serve"]:
                recipe = subprocess.check_output(["make", "-nB", "serve"], cwd=ROOT, text=True)
                assert "/bin/melserve serve" in recipe
                self._serve([])
            case ["melserve", "serve", *options]:
                self._serve(options)
            case ["melserve", "train", *options]:
                length = re.compile(r"--(steps|minutes) \S+")
                options = shlex.split(length.sub("", shlex.join(options)))
                self._shell(shlex.join(["melserve", "train", *options, *SHORT_TRAINING]))
            case ["pip", "install", target]:
                extras = tomllib.loads(page("pyproject.toml"))["project"]["optional-dependencies"]
                named = re.fullmatch(r"\.(?:\[(.+)\])?", target)[1]
                assert named is None or set(named.split(",")) <= extras.keys()
            case ["docker", "build", *options, "."]:
                for option, value in zip(options[::2], options[1::2], strict=True):
                    if option == "-t":
                        self._images.add(value)
                    else:
                        assert f"ARG {value.partition('=')[0]}=" in page("Dockerfile")
            case ["docker", "run", *options]:
                self._run_container(_container_options().parse_args(options))
            case ["docker", "compose", "-f", path, *_] | ["kubectl", "apply", "-k", path]:
                assert (ROOT / path).exists()
            case ["kubectl", "create", "secret", "generic", name, "--from-env-file", path]:
                assert f"secretRef: {{name: {name}," in page("docker/kubernetes/melserve.yaml")
                assert (self.folder / path).exists()
            case ["serve", "run", target, *arguments]:
                from ray._common.utils import import_attr

                import_attr(target)(dict(argument.split("=", 1) for argument in arguments))
            case _:
                self._shell(command)

    def _serve(self, options, variables=None):
        self.close()
        self.server = self._default_server
        if options or variables:
            private = ["--host", "127.0.0.1", "--port", 0]
            private += ["--wyoming-port", 0] * ("--wyoming-port" in options)
            server = ServerProcess(*options, *private, env=variables, cwd=self.folder)
            self.server = self.enter_context(server)

    def _run_container(self, container):
        assert container.image in self._images and container.command[:1] in ([], ["serve"])
        root = self.folder / "container"
        for source, target, *_ in (mount.split(":") for mount in container.v):
            (place := root / target.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(source) if source.startswith("/") else place.mkdir()
        lines = [line for path in container.env_file for line in page(self.folder / path).split()]
        pairs = (line.split("=", 1) for line in lines + container.e)

        def inside(value):
            return f"{root}{value}" if value.startswith("/") else value

        self._serve([*map(inside, container.command[1:])], {k: inside(v) for k, v in pairs})
