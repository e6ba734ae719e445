"""What a person at a terminal sees, and can stop."""

import signal

from tests.support.standins import cudnn_files, pack

JOB = ["setup-gpu-host", "--mirror", "tuna", "--prefix", "rig"]


def test_the_plan_is_shown_and_agreed_to_once(gpurig):
    declined = gpurig.on_terminal(*JOB, answers=[("Go ahead?", "n")])
    assert (declined.code, "zz-gpurig-pip.sh" in declined.out, (gpurig.folder / "rig").exists()) == (1, True, False)
    assert gpurig.on_terminal(*JOB, answers=[("Go ahead?", "y")]).code == 0
    assert (gpurig.folder / "rig/activate").exists()
    assert "Go ahead?" not in gpurig.on_terminal(*JOB).out


def test_the_latest_line_of_a_long_step_is_shown_live(gpurig):
    waits = {"shell": "printf 'step %s\\n' one; until [ -e go ]; do sleep 0.05; done"}
    done = gpurig.on_terminal(
        "apply", gpurig.playbook(waits), "--prefix", "rig", answers=[("step one", (gpurig.folder / "go").touch)]
    )
    assert done.code == 0


def test_a_transfer_is_told(gpurig, tmp_path):
    files = cudnn_files("9.1.0")
    files["cuda/lib64/libcudnn.so.9.1.0"] += bytes(3_000_000)
    job = ["--prefix", "rig", "--cudnn", pack(tmp_path / "cudnn.tgz", files), "--verbose"]
    assert "localhost: upload: 3 of 3 MB" in gpurig.setup(*job).err


def test_ctrl_c_lets_the_step_in_hand_finish(gpurig):
    playbook = gpurig.playbook(
        {"shell": "echo started; until [ -e go ]; do sleep 0.05; done; touch finished"}, {"shell": "touch next"}
    )
    process = gpurig.start("apply", playbook, "--prefix", "rig", "--verbose")
    assert any("started" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    assert any("Ctrl-C again" in line for line in process.stderr)
    (gpurig.folder / "go").touch()
    assert "Interrupted" in process.communicate()[0] and process.returncode == 130
    assert (gpurig.folder / "finished").exists() and not (gpurig.folder / "next").exists()
