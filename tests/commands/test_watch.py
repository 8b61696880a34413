import signal
from contextlib import contextmanager

import numpy as np
import pytest

from pipeline import files
from tests.helpers.sandbox import blobs
from tests.helpers.servers import wait_until

VERDICTS = ("Better", "Worse", "Equivalent", "Inconclusive")


class Watch:
    """What it has printed, on both streams, since each call."""

    def __init__(self, process, log):
        self.process, self._log, self._read = process, log, 0

    def until(self, *starts):
        def new_text():
            assert self.process.poll() is None, self._log.read_text()
            text = self._log.read_text()[self._read :]
            is_whole = text.endswith("\n")
            return is_whole and any(line.startswith(starts) for line in text.splitlines()) and text

        text = wait_until(new_text)
        self._read += len(text)
        return text


@contextmanager
def watching(project, tmp_path, *arguments):
    log = tmp_path / "watch.log"
    with (
        log.open("w") as out,
        project.start("digitlab", "watch", *arguments, stdout=out, stderr=out) as process,
    ):
        try:
            yield Watch(process, log)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            process.kill()
    assert "Traceback" not in log.read_text()


def test_each_save_gets_the_verdict_and_the_run_that_repro_would(project, tmp_path):
    outputs = files.digests(files.read(project.root, "outputs", "results", "dvc.lock"))
    with watching(project, tmp_path) as watch:
        assert "Equivalent: workspace against HEAD" in watch.until(*VERDICTS)
        assert len(project.runs()) == 3

        project.set(train__learning_rate=0.0002)
        assert "train.learning_rate 0.0002" in watch.until("Worse")
        project.edit("models/softmax.py", '"zeros"', '"glorot_uniform"')
        watch.until("Worse")
        (x, y), (x_test, y_test) = blobs(1200), blobs(600, seed=1)
        np.savez(project.root / "blobs.npz", x_train=x, y_train=y, x_test=x_test, y_test=y_test)
        last = watch.until("Worse")
        project.set(tracking__uri="sqlite:///mlruns/other.db")
        watch.until("Worse")
        project.set(tracking__uri=None)
        watch.until("Worse")
    assert (project.root / "mlruns/other.db").exists()

    changed = {line.split()[-1] for line in project.status().splitlines()}
    assert changed == {"params.yaml", "models/softmax.py", "blobs.npz"}
    assert files.digests(files.read(project.root, "outputs", "results", "dvc.lock")) == outputs
    runs = project.runs()
    assert len(runs) == 6 and runs[-1]["name"] in last
    assert runs[-1]["id"] in project.repro().stderr
    assert project.digitlab("compare", "HEAD").stdout.splitlines()[0] in last


@pytest.mark.slow
def test_a_mistake_is_printed_and_the_watch_goes_on(project, tmp_path):
    with watching(project, tmp_path, "slow") as watch:
        watch.until("Better")
        for file, good, bad, message in [
            ("params.yaml", "steps:", "stpes:", "Did you mean steps"),
            ("params.yaml", "steps: 100", "steps: [100", "Fix the YAML"),
            ("params.yaml", "blobs.npz", "absent.npz", "absent.npz does not exist"),
            ("params.yaml", "learning_rate: 0.1", "learning_rate: 1.0e+39", "diverged"),
            ("models/softmax.py", "Flatten()", "Flaten()", "Flaten"),
            ("models/softmax.py", "import keras", "import keras; exit(3)", "SystemExit"),
            ("models/softmax.py", "import keras", "import keras, os; os._exit(3)", "status 3"),
        ]:
            project.edit(file, good, bad)
            assert message in watch.until("Error")
            project.edit(file, bad, good)
            watch.until("Better")


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["", "while True: pass\n"], ids=["long", "endless loop"])
def test_a_newer_save_cancels_the_training(project, tmp_path, ending):
    project.env["TMPDIR"] = tmp_path / "scratch"
    (tmp_path / "scratch").mkdir()
    model = (project.root / "models/softmax.py").read_text()
    with watching(project, tmp_path) as watch:
        watch.until(*VERDICTS)
        project.set(train__steps=10_000_000)
        project.append("models/softmax.py", f"open({str(tmp_path / 'training')!r}, 'w')\n{ending}")
        wait_until((tmp_path / "training").exists)
        project.set(train__steps=50)
        (project.root / "models/softmax.py").write_text(model)
        assert "cancelled" in watch.until(*VERDICTS)
    assert project.finished("train.steps") == ["100", "100", "100", "50"]
    assert not list((tmp_path / "scratch").rglob("softmax.py"))


@pytest.mark.slow
def test_a_keras_setting_ends_with_the_line_that_set_it(project, tmp_path, own_cache):
    line = 'keras.config.set_floatx("float16")\n'
    project.append("models/softmax.py", line)
    with watching(project, tmp_path) as watch:
        assert project.runs()[0]["name"] not in watch.until(*VERDICTS)
        project.edit("models/softmax.py", line, "")
        assert project.runs()[0]["name"] in watch.until(*VERDICTS)
        project.set(train__threads=2)  # this needs another worker
        assert "with train.threads 2" in watch.until(*VERDICTS)
    project.set(train__threads=1)
    assert "from the cache" in project.repro("--force").stderr
    assert project.status() == ""


@pytest.mark.slow
def test_the_base_follows_a_commit_and_an_unusable_one_still_gets_a_score(project, tmp_path):
    assert "mian is not a Git revision" in project.refuses("watch", "mian")
    with watching(project, tmp_path) as watch:
        watch.until(*VERDICTS)
        project.set(train__learning_rate=0.0002)
        watch.until("Worse")
        project.commit()  # with its result stale
        project.append("params.yaml", "# A save.\n")
        text = watch.until("Error")
        assert "HEAD is stale" in text and "test accuracy" in text
        project.repro()
        project.commit()
        project.set(train__learning_rate=0.1)
        watch.until("Better")
