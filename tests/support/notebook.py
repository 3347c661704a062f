"""A real ipykernel in a real environment, driven as a notebook drives it."""

import json
import os
import shutil
import sysconfig
from typing import NamedTuple

import pytest
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager


class Cell(NamedTuple):
    pieces: list  # of its output, as they came
    error: str  # the name of its exception
    traceback: str

    @property
    def text(self):
        return "".join(self.pieces)


def lend_the_test_tools(env):
    """ipykernel and jaxfix then come from outside the environment, as a system's packages do."""
    (env.site / "tools.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n")


class Notebook:
    def __init__(self, folder):
        self.folder, self._manager, self._client = folder, None, None

    def start(self, env, variables=os.environ):
        spec = self.folder / "kernels" / "own" / "kernel.json"
        spec.parent.mkdir(parents=True, exist_ok=True)
        command = [str(env.python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        spec.write_text(json.dumps({"argv": command, "display_name": "own", "language": "python"}))
        specs = KernelSpecManager(kernel_dirs=[str(spec.parent.parent)])
        self._manager = KernelManager(kernel_name="own", kernel_spec_manager=specs)
        own = {"PATH": f"{env.root / 'bin'}{os.pathsep}{variables['PATH']}", "IPYTHONDIR": str(self.folder / "ipython")}
        own["SHELL"] = shutil.which("sh")  # IPython runs ! and %pip in it
        self._manager.start_kernel(env={**variables, **own}, cwd=str(self.folder))
        self._client = self._manager.client()
        self._client.start_channels()
        self._client.wait_for_ready(120)
        return self

    def restart(self):
        self._manager.restart_kernel(now=True)
        self._client.wait_for_ready(120)

    def stop(self):
        if self._manager:
            self._client.stop_channels()
            self._manager.shutdown_kernel(now=True)

    def run(self, code, error="", interrupt_at=None):
        """`error` is the exception that the cell must end with."""
        pieces = []

        def hear(message):
            if message["msg_type"] == "stream":
                earlier = "".join(pieces)
                pieces.append(message["content"]["text"])
                if interrupt_at and interrupt_at in pieces[-1] and interrupt_at not in earlier:  # only once
                    self._manager.interrupt_kernel()

        reply = self._client.execute_interactive(code, output_hook=hear, timeout=1500, stop_on_error=False)["content"]
        cell = Cell(pieces, reply.get("ename", ""), "\n".join(reply.get("traceback", ())))
        assert cell.error == error, cell.text + cell.traceback
        return cell


@pytest.fixture(name="notebook")
def notebook_fixture(tmp_path):
    (tmp_path / "notebook").mkdir()
    notebook = Notebook(tmp_path / "notebook")
    yield notebook
    notebook.stop()
