"""The job of `fleet.py` for pyinfra. It unpacks and runs ldconfig only after a change that calls for it."""

import io

from pyinfra import host
from pyinfra.operations import files, server

MIRROR, TOOLKIT = "https://mirror.example.org", "/usr/local/cuda-12.4"
TEMPLATES = {
    "/etc/pip.conf": "[global]\nindex-url = {{ mirror }}/simple\n",
    "/etc/conda/.condarc": "channels: [{{ mirror }}/conda-forge]\n",
    "/etc/profile.d/cuda.sh": "export CUDA_HOME={{ link }} PATH={{ link }}/bin:$PATH\n",
}

for path, text in TEMPLATES.items():
    files.template(src=io.StringIO(text), dest=path, mode="644", mirror=MIRROR, link="/usr/local/cuda")
files.link(path="/usr/local/cuda", target=TOOLKIT)
sent = files.put(src=host.data.archive, dest="/srv/cudnn.tgz")
server.shell(f"tar -C {TOOLKIT} --strip-components=1 -xf /srv/cudnn.tgz", _if=sent.did_change)
for link, target in {"libcudnn.so.9": "libcudnn.so.9.1.0", "libcudnn.so": "libcudnn.so.9"}.items():
    files.link(path=f"{TOOLKIT}/lib64/{link}", target=target)
listed = files.put(src=io.StringIO(f"{TOOLKIT}/lib64\n"), dest="/etc/ld.so.conf.d/cuda.conf")
server.shell("ldconfig", _if=lambda: sent.did_change() or listed.did_change())
